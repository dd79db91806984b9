package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.kafka.Shards.assertBooked;
import static io.github.kafkadedup.kafka.TenantListeners.TENANT;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.kafka.TenantListeners.Books;
import io.github.kafkadedup.kafka.TenantListeners.Charges;
import io.github.kafkadedup.kafka.TenantListeners.TakesSteps;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.kafka.annotation.KafkaListener;

/** Each tenant's work, keys, cases and sends are in its own database, and nowhere else. */
class TenantsTest {
    @AutoClose
    private final Shards shards = new Shards();

    private final App app = shards.app;

    @ParameterizedTest
    @MethodSource("io.github.kafkadedup.kafka.TenantListeners#all")
    void theSameIdsRunOnceForEachTenantInItsDatabase(Class<?> listener) {
        shards.send(0, 10, "acme", "globex", "initech", "home")
                .send(0, 10, "globex", "acme")
                .start(listener);
        app.drained();

        assertBooked(shards.a()::ledger, 10, "acme", "initech");
        assertBooked(shards.b()::ledger, 10, "globex");
        assertBooked(app::ledger, 10, "home");
        eventually(() -> assertThat(shards.postponed()).isZero());
        assertThat(shards.b().db().jdbc().queryForList("SELECT tenant FROM dedup_inbox", String.class))
                .hasSize(10)
                .containsOnly("globex");
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_inbox")).isEqualTo(10);
        assertThat(app.script.count("acme 3")).isOne();
    }

    @Test
    void aReplayAReconcilerAndTheirSendsBelongToTheTenant() {
        app.topics.create(app.name + "-events", 1);
        app.script.calls.add("announces");
        app.script.fail("acme 0", 1, new SocketTimeoutException());
        app.script.fail("behind globex 0", 2);
        app.with("dedup.reconcile-after", "0s").with("dedup.retry.back-off", "10ms");
        shards.start(TakesSteps.class).send(0, 6, "acme", "globex");

        assertBooked(shards.a()::ledger, 6, "acme");
        assertBooked(shards.b()::ledger, 6, "globex");
        assertThat(app.script.count("acme 0") + app.script.count("globex 0")).isEqualTo(2);
        assertThat(App.firstCopies(app.awaitRecords(app.name + "-events", 12))).hasSize(12);
        assertThat(app.awaitRecords(app.name + ".compensation", 1))
                .as("a failure that the next tries have mended is not published")
                .allSatisfy(record -> {
                    assertThat(App.header(record, CompensationHeaders.TENANT)).isEqualTo("acme");
                    assertThat(App.header(record, CompensationHeaders.DATABASE)).isEqualTo("a");
                });
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
    }

    @Test
    void aRecordWithoutAProperTenantGetsACaseAndNeverRuns() {
        shards.start(Books.class);
        app.send(List.of(
                app.record("k", "none", "messageId", "1"),
                app.record("k", "empty", "messageId", "2", "tenant", " "),
                app.record("k", "long", "messageId", "3", "tenant", "x".repeat(101)),
                app.record("k", "control", "messageId", "4", "tenant", "acme\u001b[2J"),
                app.record("k", "stranger", "messageId", "5", "tenant", "stranger")));
        String hostile = "x'; DROP TABLE ledger; --";
        shards.send(0, 1, hostile);

        assertThat(app.drained()).containsExactly(hostile + " 0");
        assertThat(app.openCases())
                .extracting(parked -> parked.reason() + " " + parked.error())
                .satisfiesExactly(
                        error -> assertThat(error).startsWith("NO_KEY The tenant is missing (#header('tenant'))"),
                        error -> assertThat(error).matches("NO_KEY The tenant is (empty|missing).*"),
                        error -> assertThat(error).startsWith("NO_KEY The tenant has more than 100 characters"),
                        error -> assertThat(error).startsWith("NO_KEY The tenant has a control character"),
                        error -> assertThat(error).contains("FAILED", "Tenants.enter has failed", "No such tenant"));
        Case first = app.openCases().get(0);
        app.operator().decide(first, Decision.REPLAY, "tester", "");
        eventually(
                () -> assertThat(app.operator().show(first.id()).orElseThrow().history())
                        .anyMatch(event -> event.note().contains("cannot run without a tenant")));
        assertThat(app.script.calls).containsExactly(hostile + " 0");
    }

    static class ByPayload extends TenantListeners.Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, tenant = "shop", businessKey = "order")
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    @Test
    void aRecordThatAPersonGivesATenantRunsInThatOnesDatabase() {
        shards.start(ByPayload.class);
        app.sendWithKey("k", "{\"order\": 1}").drained();
        String mended = "{\"shop\": \"globex\", \"order\": 1}";

        app.operator()
                .decisions(Decision.REPLAY, "tester", "")
                .correctedValue(mended.getBytes(StandardCharsets.UTF_8))
                .submit(app.openCases().get(0));

        assertThat(app.sendWithKey("k", mended).settled()).isEmpty();
        eventually(() -> assertThat(shards.b().ledger()).containsExactly(mended));
    }

    static class BeforeTenants extends TenantListeners.Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = {"shop", "order"})
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    @Test
    void aKeyThatBeganWithTheTenantIsKeptOnceNoCaseHoldsRecordsBack() {
        try (App plain = new App().withShortWaits()) {
            String done = "{\"shop\": \"acme\", \"order\": 1}";
            String failing = "{\"shop\": \"acme\", \"order\": 2}";
            plain.script.fail(failing, 5);
            plain.start(BeforeTenants.class).send(done, failing).drained();
            plain.stop();

            assertThatThrownBy(() -> plain.start(ByPayload.class))
                    .hasStackTraceContaining("had no tenant so far, and 1 record(s)");
            plain.start(BeforeTenants.class).replayed();
            plain.stop();

            assertThat(plain.start(ByPayload.class).send(done, failing).settled())
                    .containsExactly(done, failing);
            assertThat(plain.operator()
                            .eraseTenant(plain.name, "acme", Intent.of("tester", ""))
                            .keys())
                    .isEqualTo(2);
        }
    }

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, false", "POSTGRESQL, true", "MARIADB, false", "MARIADB, true"})
    void nothingRunsWhileTheWorksConnectionReachesAnotherDatabase(DatabaseKind kind, boolean callsOutside)
            throws IOException {
        try (Shards own = new Shards(kind);
                Logs logs = new Logs()) {
            own.detours.put("acme", "b");
            own.start(callsOutside ? Charges.class : Books.class)
                    .send(0, 3, "acme", "globex")
                    .app
                    .drained();

            assertBooked(own.b()::ledger, 3, "globex");
            assertThat(own.app.script.calls).noneMatch(call -> call.contains("acme"));
            assertThat(own.postponed()).isEqualTo(3);
            assertThat(logs.with(own.app.name))
                    .anyMatch(line -> line.contains("Tenants.databaseOf names the database a, but"));

            own.detours.clear();
            assertBooked(own.a()::ledger, 3, "acme");
        }
    }

    @Test
    void twoSchemasAtOneAddressAreToldApart() {
        Shards.Shard a = shards.a();
        a.db().jdbc().execute("CREATE SCHEMA twin; CREATE TABLE twin.ledger (entry TEXT)");
        shards.all.put("twin", new Shards.Shard(a.db(), a.line(), a.db().pool(pool -> {
            pool.setJdbcUrl(a.pool().getJdbcUrl());
            pool.setSchema("twin");
        })));
        shards.listed.put("twin", shards.all.get("twin").pool());
        shards.places.put("acme", "twin");
        shards.detours.put("acme", "a");

        shards.start(Books.class).send(0, 3, "acme", "initech").app.drained();

        assertBooked(a::ledger, 3, "initech");
        shards.detours.clear();
        eventually(() ->
                assertThat(a.db().number("SELECT COUNT(*) FROM twin.ledger")).isEqualTo(3));
    }

    @Test
    void aSecondPoolOnTheSameDatabaseIsNoDetour() {
        shards.all.put(
                "direct",
                new Shards.Shard(
                        shards.a().db(), shards.a().line(), shards.a().db().pool(pool -> {})));
        shards.detours.put("acme", "direct");

        shards.start(Books.class).send(0, 3, "acme");

        assertBooked(shards.a()::ledger, 3, "acme");
    }

    @Test
    void aDatabaseComesAndGoesWhileTheApplicationRuns() {
        shards.places.put("hooli", "c");
        shards.start(Books.class).send(0, 4, "hooli", "acme").app.drained();
        assertThat(shards.postponed()).isEqualTo(4);
        assertThat(app.operator().postponed(app.name, null))
                .singleElement()
                .satisfies(each -> assertThat(each.database()).isEqualTo("c"));

        Shards.Shard added = shards.add("c");
        assertBooked(added::ledger, 4, "hooli");
        eventually(() -> assertThat(added.db().number("SELECT MIN(purge_due_ms) FROM dedup_scope"))
                .as("it is purged too")
                .isPositive());

        DataSource removed = shards.listed.remove("c");
        eventually(() -> assertThatIllegalArgumentException()
                .isThrownBy(() -> shards.deduplicator().operator("c")));
        shards.send(4, 8, "hooli", "acme").app.drained();
        assertThat(added.ledger()).hasSize(4);

        shards.listed.put("c", removed);
        assertBooked(added::ledger, 8, "hooli");
        assertBooked(shards.a()::ledger, 8, "acme");
    }

    @Test
    void whatADeadInstanceHasLeftInAnIdleDatabaseIsFinishedWithNoRecordForIt() {
        app.topics.create(app.name + "-events", 1);
        app.script.calls.add("announces");
        app.with("dedup.reconcile-after", "0s");
        shards.start(TakesSteps.class).send(0, 2, "globex").app.drained();
        app.awaitRecords(app.name + "-events", 2);
        app.stop();
        // As if its owner had died before its first step, behind an offset that was committed.
        shards.b().db().jdbc().update("DELETE FROM ledger WHERE entry = 'globex 0'");
        shards.b().db().jdbc().update("""
                INSERT INTO dedup_outbox (stored_ms, order_hash, relay, scope, tenant, topic, record_size, record_value)
                SELECT 0, gen_random_uuid(), relay, ?, 'globex', ?, 10, 'left behind' FROM dedup_relay""", app.name, app.name + "-events");
        shards.b().db().jdbc().update("""
                INSERT INTO dedup_inbox (key_hash, fingerprint, changed_ms, fingerprint_method, attempt, scope, state, key_label, tenant, lease_ms)
                VALUES (gen_random_uuid(), 0, 0, 0, 1, ?, 'PROCESSING', 'globex | dead', 'globex', 1)""", app.name);

        shards.start(TakesSteps.class);

        assertThat(App.values(app.awaitRecords(app.name + "-events", 3))).contains("left behind");
        eventually(() -> assertThat(shards.openCases(shards.b()))
                .extracting(Case::reason, Case::tenant)
                .containsExactly(tuple(Reason.UNKNOWN, "globex")));
    }

    @Test
    void idleDatabasesShareAFewStatementsAndTheirListIsNotReadForEachRecord() throws InterruptedException {
        shards.start(Books.class).send(0, 100, "acme").app.drained();
        AtomicLong statements = new AtomicLong();
        List<Shards.Shard> idle = IntStream.range(0, 12)
                .mapToObj(i -> shards.add(
                        "idle" + i,
                        pool -> FaultyDataSource.below(pool).intercept(call -> {
                            statements.incrementAndGet();
                            return call.proceed();
                        })))
                .toList();
        eventually(() -> assertThat(idle).allMatch(shard -> shard.pool().isRunning()));

        eventually(() -> {
            // As their idle time would, for what the opening has left.
            idle.forEach(shard -> shard.pool().getHikariPoolMXBean().softEvictConnections());
            long before = statements.get();
            int listings = shards.listings.get();
            Moment start = Moment.now();
            eventually(() -> assertThat(shards.listings.get()).isGreaterThan(listings + 1));
            assertThat(statements.get() - before)
                    .isBetween(1L, 2 + 5 * start.age().toMillis() / 1000);
            assertThat(idle)
                    .allMatch(shard -> shard.pool().getHikariPoolMXBean().getTotalConnections() == 0);
        });
        assertThat(shards.listings.get()).isLessThan(100);
    }

    @Test
    void aPlainConsumerAndADirectCallNameTheirTenants() throws Exception {
        DedupSettings settings = new DedupSettings();
        settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.ALWAYS);
        ((AbstractRoutingDataSource) app.dataSource).afterPropertiesSet();
        JdbcTemplate jdbc = new JdbcTemplate(app.dataSource);
        shards.send(0, 3, "acme", "globex");
        try (Deduplicator dedup = Deduplicator.builder(app.dataSource)
                        .settings(settings)
                        .tenants(shards)
                        .build();
                KafkaConsumer<String, String> kafka = new KafkaConsumer<>(app.consumerSettings());
                var consumer = DeduplicatedConsumer.around(kafka, app.consumerSettings())
                        .scope(app.name, TRANSACTIONAL)
                        .tenant(TENANT)
                        .build(
                                dedup,
                                (record, connection) -> new JdbcTemplate(
                                                new SingleConnectionDataSource(connection, true))
                                        .update("INSERT INTO ledger (entry) VALUES (?)", record.value()))) {
            kafka.subscribe(List.of(app.name));
            eventually(() -> {
                consumer.poll(Duration.ofMillis(50));
                assertThat(shards.a().ledger().size() + shards.b().ledger().size())
                        .isEqualTo(6);
            });
            io.github.kafkadedup.core.Scope calls =
                    dedup.scope("calls", Effects.EXTERNAL).withTenants().open();
            for (String tenant : List.of("acme", "globex", "acme")) {
                assertThat(calls.tenant(tenant)
                                .key(3)
                                .run(() -> jdbc.update("INSERT INTO ledger (entry) VALUES (?)", tenant + " 3"))
                                .succeeded())
                        .isTrue();
            }

            assertBooked(shards.a()::ledger, 4, "acme");
            assertBooked(shards.b()::ledger, 4, "globex");
            assertThat(calls.tenant("globex").key(3).status()).isPresent();
            shards.places.put("hooli", "unlisted");
            assertThat(calls.tenant("hooli").key(3).run(() -> {}))
                    .isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.TENANT_AWAY));
            assertThatIllegalStateException().isThrownBy(() -> calls.key(3)).withMessageContaining("tenant(name)");
            assertThatIllegalStateException()
                    .isThrownBy(() -> dedup.scope("other", TRANSACTIONAL).open())
                    .withMessageContainingAll("Give each scope a tenant", "single-primary");
        }
    }
}
