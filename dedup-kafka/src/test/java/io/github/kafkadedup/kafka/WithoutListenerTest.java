package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.kafka.TenantListeners.Books;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The annotation comes off while its scope has work left. */
class WithoutListenerTest {
    @AutoClose
    private final Shards shards = new Shards();

    private final App app = shards.app
            .with("dedup.lease", "1s")
            .with("dedup.retry.back-off", "1h")
            .with("spring.application.name", "shop");

    private void addScope(String scope, String application) {
        app.db.jdbc().update("""
                INSERT INTO dedup_scope (scope, key_source, key_definition, key_parts, has_reconciler, cache_id, purge_due_ms, application)
                VALUES (?, 'MESSAGE_ID', '', 0, FALSE, 1, 0, ?)""", scope, application);
    }

    @Test
    void itShowsInTheLogInHealthAndInAMeterUntilSomeInstanceListens() {
        app.script.fail("acme 0", Integer.MAX_VALUE);
        shards.places.put("globex", "unlisted");
        shards.start(Books.class).send(0, 1, "acme").send(0, 2, "globex").app.drained();
        eventually(() -> assertThat(shards.openCases(shards.a())).hasSize(1));
        app.stop();
        addScope("finished", "shop");
        addScope("foreign", "billing");
        app.db.jdbc().update("UPDATE dedup_postponed SET scope = 'foreign' WHERE offset_no = 2");

        try (Logs logs = new Logs()) {
            Deduplicator bare = shards.start().deduplicator();
            SimpleMeterRegistry meters = new SimpleMeterRegistry();
            new DedupMetrics(bare).bindTo(meters);

            eventually(() -> assertThat(HealthReport.of(bare).status()).isEqualTo("DEGRADED"));
            assertThat(HealthReport.of(bare).details())
                    .containsEntry(
                            "withoutListener",
                            Map.of(app.name, Map.of("openCases", 1L, "waitingSends", 0L, "postponed", 1L)));
            assertThat(meters.get("dedup.scopes.without.listener").gauge().value())
                    .isOne();

            app.db
                    .jdbc()
                    .update(
                            "INSERT INTO dedup_instance (id, scopes, until_ms) VALUES (1, ?, ?)",
                            app.name,
                            Long.MAX_VALUE);

            eventually(() -> assertThat(HealthReport.of(bare).status()).isEqualTo("UP"));
            assertThat(logs.with("Scope " + app.name + " has no listener"))
                    .singleElement()
                    .asString()
                    .contains("1 open case(s)");
        }
    }
}
