package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.kafka.Shards.assertBooked;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.kafka.TenantListeners.Books;
import io.github.kafkadedup.kafka.TenantListeners.Charges;
import io.github.kafkadedup.kafka.internal.record.Batches;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.IOException;
import java.net.ConnectException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.IntegerDeserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.listener.BatchInterceptor;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.util.backoff.FixedBackOff;

/** No tenant keeps another waiting, and what it could not run at the time runs by itself afterwards. */
class TenantFairnessTest {
    @AutoClose
    private final Shards shards = new Shards();

    private final App app = shards.app.with("dedup.lease", "3s").with("dedup.reconcile-after", "0s");

    @ParameterizedTest
    @MethodSource("io.github.kafkadedup.kafka.TenantListeners#all")
    void whileOneDatabaseIsAwayMixedPollsGoOnAndNothingOfItIsLost(Class<?> listener) {
        shards.start(listener).send(0, 5, "acme", "globex");
        assertBooked(shards.a()::ledger, 5, "acme");
        app.drained();

        shards.a().line().down();
        shards.send(5, 30, "acme", "globex").app.drained();
        assertBooked(shards.b()::ledger, 30, "globex");
        eventually(() -> assertThat(shards.postponed()).isEqualTo(25));
        assertThat(HealthReport.of(shards.deduplicator())
                        .details()
                        .get("databasesAway")
                        .toString())
                .startsWith("{a=");

        shards.a().line().heal();
        shards.send(30, 40, "acme").send(0, 40, "acme");
        assertBooked(shards.a()::ledger, 40, "acme");
        app.drained();
        eventually(() -> assertThat(shards.postponed()).isZero());
        assertThat(app.script.count("acme 7")).isOne();
        assertThat(app.ledger()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "MYSQL", "MYSQL_PREPARED"})
    void theNextInstanceKeepsNewRecordsBehindThoseThatArePostponed(DatabaseKind kind) throws IOException {
        try (Shards own = new Shards(kind)) {
            own.start(Books.class).a().line().down();
            own.send(0, 20, "acme").app.drained();
            own.app.stop();

            own.a().line().heal();
            own.send(20, 30, "acme").start(Books.class);

            assertBooked(own.a()::ledger, 30, "acme");
            assertThat(own.a().ledger())
                    .as("in the order of their partition")
                    .isEqualTo(IntStream.range(0, 30).mapToObj(i -> "acme " + i).toList());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"silent", "slow", "full"})
    void aDatabaseThatDoesNotSayItIsAwayIsPassedOverToo(String how) {
        shards.start(Books.class).send(0, 20, "acme", "globex").app.drained();
        JdbcTemplate jdbc = shards.a().db().jdbc();
        switch (how) {
            case "silent" -> shards.a().line().freeze();
            case "slow" -> shards.a().line().delay(Duration.ofMillis(300));
            default -> jdbc.execute("""
                    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
                    CREATE TRIGGER no_room BEFORE INSERT ON dedup_inbox FOR EACH ROW EXECUTE FUNCTION no_room()""");
        }

        shards.send(20, 220, "acme", "globex");

        assertBooked(shards.b()::ledger, 220, "globex");
        assertThat(shards.postponed()).isGreaterThan(100);
        shards.a().line().heal();
        shards.a().line().delay(Duration.ZERO);
        jdbc.execute("DROP TRIGGER IF EXISTS no_room ON dedup_inbox");
        assertBooked(shards.a()::ledger, 220, "acme");
    }

    @Test
    void aTenantWhoseGatewayIsDownHasAnOutageOfItsOwn() {
        app.script.fail("connect acme", Integer.MAX_VALUE, new ConnectException());
        shards.start(Charges.class).send(0, 100, "acme", "initech").app.drained();

        assertBooked(shards.a()::ledger, 100, "initech");
        assertThat(shards.postponed()).isGreaterThan(50);
        assertThat(HealthReport.of(shards.deduplicator()).details().toString()).contains("outageSeconds");

        app.script.heal();
        assertBooked(shards.a()::ledger, 100, "acme", "initech");
    }

    @Test
    void postponedRecordsThatHangGiveTheirLanesBack() {
        Stream.of("acme", "hooli", "initech").forEach(tenant -> shards.places.put(tenant, "unlisted"));
        Stream.of("acme 0", "hooli 0")
                .forEach(entry -> app.script.on(entry, call -> new CountDownLatch(call == 1 ? 1 : 0).await()));
        app.with("dedup.lease", "1s");
        shards.start(Books.class).send(0, 2, "acme", "hooli", "initech").app.drained();
        shards.places.putAll(Map.of("acme", "a", "hooli", "a"));
        eventually(() -> assertThat(app.script.calls).contains("acme 0", "hooli 0"));

        shards.places.put("initech", "a");

        assertBooked(shards.a()::ledger, 2, "acme", "hooli", "initech");
    }

    @Test
    void aPostponedRecordWithoutItsBytesIsParkedAndDoesNotRun() {
        shards.places.put("acme", "unlisted");
        shards.start(Books.class).send(0, 2, "acme").app.drained();
        app.db.jdbc().update("UPDATE dedup_postponed SET kept = 'NONE' WHERE offset_no = 0");

        shards.places.put("acme", "a");

        eventually(() -> assertThat(shards.postponed()).isZero());
        assertThat(shards.a().ledger()).containsExactly("acme 1");
        assertThat(shards.openCases(shards.a()))
                .singleElement()
                .extracting(Case::reason)
                .isEqualTo(Reason.FAILED);
    }

    @Test
    void aPostponedRecordThatCannotBeReadGetsTheCaseThatItWouldHaveGotAtOnce() {
        app.with("spring.kafka.consumer.value-deserializer", IntegerDeserializer.class.getName());
        shards.places.put("acme", "unlisted");
        shards.start(Books.class).send(0, 1, "acme").app.drained();

        shards.places.put("acme", "a");

        eventually(() -> assertThat(shards.openCases(shards.a()))
                .extracting(Case::reason, Case::tenant, Case::messageId)
                .containsExactly(tuple(Reason.FAILED, "acme", "m0")));
    }

    @ParameterizedTest
    @ValueSource(classes = {TenantListeners.InGroups.class, TenantListeners.InBatches.class})
    void postponedRecordsShareTransactionsAsLiveOnesDoAndAFailureAmongThemHoldsOnlyItsKey(Class<?> listener) {
        app.script.fail("acme 297", Integer.MAX_VALUE);
        app.with("dedup.retry.back-off", "1h").with("spring.kafka.consumer.max-poll-records", "50");
        shards.places.put("acme", "unlisted");
        shards.start(listener).send(0, 303, "acme").app.drained();

        shards.places.put("acme", "a");

        eventually(() -> assertThat(shards.postponed()).isZero());
        assertThat(shards.a().ledger())
                .isEqualTo(IntStream.range(0, 303)
                        .filter(i -> i != 297 && i != 300)
                        .mapToObj(i -> "acme " + i)
                        .toList());
        assertThat(shards.openCases(shards.a())).extracting(Case::reason).containsExactly(Reason.FAILED, Reason.HELD);
        assertThat(shards.a()
                        .db()
                        .jdbc()
                        .queryForList("SELECT COUNT(*) FROM ledger GROUP BY xmin::text", Integer.class))
                .hasSizeLessThan(70)
                .allMatch(together -> together <= 50);
    }

    static class Reversing {
        @Bean
        BatchInterceptor<Object, Object> reversing() {
            return (records, consumer) -> {
                List<ConsumerRecord<Object, Object>> all = new ArrayList<>();
                records.forEach(record -> all.add(0, record));
                return Batches.of(all);
            };
        }
    }

    @Test
    void aPostponedRecordKeepsItsOwnOutcomeWhereAnInterceptorReordersItsBatch() {
        app.script.fail("acme 0", Integer.MAX_VALUE);
        app.with("dedup.retry.back-off", "1h");
        shards.places.put("acme", "unlisted");
        shards.send(0, 2, "acme").start(TenantListeners.InBatches.class, Reversing.class);
        eventually(() -> assertThat(shards.postponed()).isEqualTo(2));

        shards.places.put("acme", "a");

        eventually(() -> assertThat(shards.postponed()).isZero());
        assertThat(shards.a().ledger()).containsExactly("acme 1");
        assertThat(shards.openCases(shards.a()))
                .singleElement()
                .satisfies(parked -> assertThat(shards.a()
                                .operator()
                                .show(parked.id())
                                .orElseThrow()
                                .original()
                                .value())
                        .asString()
                        .isEqualTo("acme 0"));
    }

    static class OwnHandler {
        @Bean
        CommonErrorHandler handler() {
            return new DefaultErrorHandler(new FixedBackOff(60_000, FixedBackOff.UNLIMITED_ATTEMPTS));
        }
    }

    @ParameterizedTest
    @ValueSource(
            classes = {
                Books.class,
                TenantListeners.InGroups.class,
                TenantListeners.InBatches.class,
                TenantListeners.OnLanes.class
            })
    void aRecordThatFailsIsParkedAtOnceAndHoldsBackOnlyItsOwnTenant(Class<?> listener) {
        app.script.fail("acme 0", Integer.MAX_VALUE);
        app.with("dedup.retry.back-off", "1h");
        shards.start(
                listener == TenantListeners.OnLanes.class
                        ? new Class<?>[] {listener}
                        : new Class<?>[] {listener, OwnHandler.class});
        shards.send(0, 4, "acme", "initech").app.drained();

        eventually(() -> assertThat(shards.a().ledger())
                .containsExactlyInAnyOrder("acme 1", "acme 2", "initech 0", "initech 1", "initech 2", "initech 3"));
        eventually(() -> assertThat(shards.openCases(shards.a()))
                .extracting(Case::reason, Case::tenant)
                .containsExactly(tuple(Reason.FAILED, "acme"), tuple(Reason.HELD, "acme")));

        app.script.heal();
        shards.a().operator().decide(shards.openCases(shards.a()).get(0), Decision.REPLAY, "tester", "");
        assertBooked(shards.a()::ledger, 4, "acme", "initech");
    }
}
