package io.github.kafkadedup.web;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

class TenantRequestsTest {
    private static final ThreadLocal<String> ENTERED = new ThreadLocal<>();

    @RestController
    static class Invoices {
        @Bean
        static Tenants tenants() {
            return tenant -> {
                assertThat(TransactionSynchronizationManager.isActualTransactionActive())
                        .isFalse();
                ENTERED.set(tenant);
                return ENTERED::remove;
            };
        }

        @PostMapping("/invoices")
        @Idempotent(scope = "invoice", effects = TRANSACTIONAL, tenant = "#header('Shop')")
        public String invoice() {
            return ENTERED.get() + " " + Delivery.current().tenant();
        }
    }

    @Test
    void aKeyBelongsToItsTenantWhichIsEnteredInFrontOfTheTransaction() {
        try (TestDatabase db = Instance.database();
                Instance shop = new Instance(db, Servers.redis()).start(Invoices.class)) {
            Function<String, Instance.Call> of =
                    tenant -> shop.post("/invoices").key("k").header("Shop", tenant);

            assertThat(of.apply("acme").send().body()).isEqualTo("acme acme");
            assertThat(of.apply("globex").send().body()).isEqualTo("globex globex");
            assertThat(of.apply("acme").outcome()).isEqualTo("200 replayed");
            assertThat(shop.post("/invoices").key("k").outcome()).startsWith("400");
            assertThat(of.apply("x".repeat(101)).send().body()).contains("more than 100 characters");
            assertThat(db.jdbc().queryForList("SELECT tenant FROM dedup_inbox", String.class))
                    .containsExactlyInAnyOrder("acme", "globex");
        }
    }
}
