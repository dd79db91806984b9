package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.test.ListenerDrill;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.Id;
import jakarta.persistence.PersistenceContext;
import jakarta.persistence.PostPersist;
import jakarta.persistence.Transient;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.hibernate.context.spi.CurrentTenantIdentifierResolver;
import org.hibernate.engine.jdbc.connections.spi.AbstractDataSourceBasedMultiTenantConnectionProviderImpl;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Bean;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.util.Assert;

/** A service whose rows are JPA's. */
class JpaTest {
    @AutoClose
    private final App app = new App();

    @Entity(name = "Payment")
    public static class Payment {
        @Id
        String id;

        String state;

        @Transient
        transient Runnable whenSaved = () -> {};

        @PostPersist
        void saved() {
            whenSaved.run();
        }
    }

    static class Jpa extends TransactionsTest.Jpa {
        @Override
        Class<?> entity() {
            return Payment.class;
        }
    }

    static class Payments {
        @PersistenceContext
        EntityManager entities;

        @Transactional
        public void save(String id, Runnable whenSaved) {
            Payment payment = new Payment();
            payment.id = id;
            payment.whenSaved = whenSaved;
            entities.persist(payment);
        }

        public Payment find(String id) {
            return entities.find(Payment.class, id);
        }

        public void markAllPaid() {
            entities.createQuery("UPDATE Payment SET state = :state")
                    .setParameter("state", "paid")
                    .executeUpdate();
        }

        @Transactional(propagation = Propagation.REQUIRES_NEW)
        public void saveAtOnce(String id) {
            save(id, () -> {});
        }

        @Transactional
        public void refuse() {
            throw new ArithmeticException("no funds");
        }
    }

    @BeforeEach
    void createTable() {
        app.db
                .jdbc()
                .execute(
                        "CREATE TABLE payment (id TEXT PRIMARY KEY, state TEXT); INSERT INTO payment VALUES ('old', 'open')");
    }

    private Payments start(Class<?> listener) {
        return app.start(listener, Jpa.class, Payments.class, HooksTest.Hooks.class)
                .context
                .getBean(Payments.class);
    }

    private void failOnceBehindAStep(Runnable before, Runnable inStep) {
        app.script.on("a", call -> {
            before.run();
            Step.named("charge").run(key -> {
                app.script.calls.add("charge");
                inStep.run();
            });
            Assert.state(call > 1, "failing on purpose");
        });
        app.send("a").drained();
        assertThat(app.script.count("charge")).isOne();
    }

    @ParameterizedTest
    @ValueSource(strings = {"persists", "changes", "changes again", "updates", "uses JDBC", "publishes"})
    void whatAStepWritesIsNotLostInSilence(String way) {
        Payments payments = start(Listeners.Stepped.class);

        failOnceBehindAStep(
                () -> {
                    if (way.equals("changes again")) {
                        payments.find("old").state = "charging";
                    }
                },
                () -> {
                    switch (way) {
                        case "persists" -> payments.save("new", () -> {});
                        case "updates" -> payments.markAllPaid();
                        case "uses JDBC" -> app.script.write("row");
                        case "publishes" -> app.context.publishEvent(new HooksTest.Paid(() -> {}));
                        default -> payments.find("old").state = "paid";
                    }
                });

        assertThat(app.openCases()).singleElement().satisfies(parked -> {
            assertThat(parked.step()).isEqualTo("charge");
            assertThat(parked.error()).contains("rolled back with the work");
            assertThat(app.operator().decide(parked, Decision.SUCCEEDED, "tester", "written by hand"))
                    .isEqualTo(Decision.Result.APPLIED);
        });
        app.settled();
        assertThat(app.script.count("charge")).isOne();
    }

    @Test
    void aStepThatReadsOrCommitsByItselfNeedsNobody() {
        Payments payments = start(Listeners.Stepped.class);

        failOnceBehindAStep(() -> payments.find("old").state = "charging", () -> {
            assertThat(payments.find("old").state).isEqualTo("charging");
            assertThat(app.script.jdbc.queryForList("SELECT * FROM ledger")).isEmpty();
            payments.saveAtOnce("audit");
        });

        assertThat(app.openCases()).isEmpty();
        assertThat(app.db.jdbc().queryForList("SELECT CONCAT(id, ' ', state) FROM payment", String.class))
                .containsExactlyInAnyOrder("old charging", "audit ");
    }

    @Test
    void theDrillFindsARowThatAStepWrites() {
        app.with("dedup.lock.ttl", "200ms")
                .with("dedup.reconcile-after", "0s")
                .start(RowInStep.class, ListenerDrill.Faults.class);
        ListenerDrill drill = ListenerDrill.of(app.context, "drilled");

        assertThatThrownBy(drill.record(id -> app.record(id, id, "messageId", id))
                        .effect("row", id -> Collections.frequency(app.ledger(), id))::run)
                .hasMessageContaining("After a failure behind step 'charge', the record waits for a person");
    }

    static class RowInStep {
        @Autowired
        JdbcTemplate jdbc;

        @KafkaListener(id = "drilled", groupId = "${topic}", topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        public void on(String value) {
            Step.named("charge").run(key -> {
                jdbc.update("INSERT INTO ledger (entry) VALUES (?)", value);
            });
        }
    }

    @Test
    void anEntityAsAResultIsRefusedBeforeTheCall() {
        Payments payments = start(Listeners.Stepped.class);
        List<Throwable> refusals = new CopyOnWriteArrayList<>();
        app.script.on(
                "a",
                call -> refusals.add(catchThrowable(() -> Step.named("charge")
                        .call(new ParameterizedTypeReference<List<Payment>>() {}, key -> {
                            app.script.calls.add("charge");
                            return List.of(payments.find("old"));
                        }))));

        app.send("a").drained();

        assertThat(refusals).singleElement().asString().contains("Payment is a JPA entity");
        assertThat(app.script.calls).containsExactly("a");
    }

    @Test
    void aHookThatAnEntityAddsAtItsFlushIsNotLostInACrash() {
        app.with("dedup.lease", "2s");
        Payments payments = start(Listeners.Plain.class);
        app.script.on("a", call -> {
            payments.save("new", () -> app.context.publishEvent(new HooksTest.Paid(() -> {})));
            app.faults.cutAtNextCommit(true);
        });
        app.send("a");

        eventually(() -> assertThat(app.openCases()).singleElement().asString().contains("after-commit hook"));
    }

    @Test
    void theCaseOfACaughtInnerExceptionNamesItAndTheCure() {
        app.with("dedup.retry.back-off", "10ms");
        Payments payments = start(Listeners.Plain.class);
        app.script.on("a", call -> assertThatThrownBy(payments::refuse).hasMessage("no funds"));

        app.send("a").drained();

        assertThat(app.openCases().get(0).error())
                .contains("ArithmeticException: no funds", "noRollbackFor", "REQUIRES_NEW");
    }

    static class Lanes extends Listeners.Scripted {
        @Autowired
        Payments payments;

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, parallelism = 20)
        public void on(String value) throws InterruptedException {
            payments.find("old");
            Thread.sleep(50);
            payments.saveAtOnce(value);
        }
    }

    @Test
    void lanesThatOutnumberALazyPoolLeaveAConnectionForTheirInnerTransactions() {
        app.withPool(pool -> {}, LazyConnectionDataSourceProxy::new);
        app.send(IntStream.range(0, 200).mapToObj(String::valueOf).toArray(String[]::new));

        start(Lanes.class);

        app.drained();
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
        assertThat(app.db.number("SELECT COUNT(*) FROM payment")).isEqualTo(201);
    }

    static class ForTenants extends Jpa {
        @Bean
        @Override
        LocalContainerEntityManagerFactoryBean entityManagerFactory(DataSource dataSource) {
            var factory = super.entityManagerFactory(dataSource);
            factory.setJpaPropertyMap(Map.of(
                    "hibernate.multi_tenant_connection_provider",
                    new AbstractDataSourceBasedMultiTenantConnectionProviderImpl<String>() {
                        @Override
                        protected DataSource selectAnyDataSource() {
                            return dataSource;
                        }

                        @Override
                        protected DataSource selectDataSource(String tenant) {
                            return dataSource;
                        }
                    },
                    "hibernate.tenant_identifier_resolver",
                    new CurrentTenantIdentifierResolver<String>() {
                        @Override
                        public String resolveCurrentTenantIdentifier() {
                            return "default";
                        }

                        @Override
                        public boolean validateExistingCurrentSessions() {
                            return false;
                        }
                    }));
            return factory;
        }
    }

    @Test
    void hibernatesTenantsAreRefusedUnlessDeclaredSafe() {
        assertThatThrownBy(() -> app.start(Listeners.Plain.class, ForTenants.class))
                .hasStackTraceContaining("Hibernate's multi-tenancy");

        app.with("dedup.jdbc.single-primary", true).start(Listeners.Plain.class, ForTenants.class);

        assertThat(app.send("a").settled()).containsExactly("a");
    }
}
