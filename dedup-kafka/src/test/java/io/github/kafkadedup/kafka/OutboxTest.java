package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.RefusedSend;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Servers;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** How stored sends reach the broker, from instances that share a database. */
@ParameterizedClass
@EnumSource(names = {"POSTGRESQL", "MARIADB", "CONNECTOR_J"})
class OutboxTest {
    private final App app;
    private final String out;
    private final Deque<AutoCloseable> running = new ConcurrentLinkedDeque<>();

    OutboxTest(DatabaseKind kind) {
        app = new App(kind).withShortWaits();
        out = app.name;
        app.partitions(1);
        Schema.create(app.dataSource);
    }

    @AfterEach
    void stopAll() throws Exception {
        while (!running.isEmpty()) {
            running.pop().close();
        }
        app.close();
    }

    private final class Instance {
        final Deduplicator deduplicator;
        final Producer<String, String> producer;
        final Scope scope;

        Instance(DataSource dataSource, String application, String producerName) {
            Map<String, Object> settings = Map.of("bootstrap.servers", Servers.kafka());
            deduplicator =
                    Deduplicator.builder(dataSource).application(application).build();
            running.push(deduplicator);
            producer = OutboxProducer.around(
                    new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer()),
                    settings,
                    new StringSerializer(),
                    new StringSerializer(),
                    producerName,
                    deduplicator);
            running.push(producer);
            scope = deduplicator
                    .scope(requireNonNullElse(application, "shop"), TRANSACTIONAL)
                    .open();
        }

        void commit(List<ProducerRecord<String, String>> records) throws Exception {
            scope.key(UUID.randomUUID()).run(() -> {
                for (ProducerRecord<String, String> record : records) {
                    producer.send(record).get();
                }
            });
        }

        void commit(String topic, String key, String... values) throws Exception {
            commit(Stream.of(values)
                    .map(value -> new ProducerRecord<>(topic, key, value))
                    .toList());
        }
    }

    private Instance instance() {
        return new Instance(app.db.pool(pool -> {}), "shop", "events");
    }

    /** Commits, and dies before its relay has sent anything. */
    private void leaveBehind(String application, String producerName, String... values) throws Exception {
        app.stopRelays();
        Instance dying = new Instance(app.dataSource, application, producerName);
        eventually(() ->
                assertThat(app.db.number("SELECT COUNT(*) FROM dedup_relay")).isPositive());
        dying.commit(out, "k", values);
        dying.deduplicator.close();
    }

    private List<String> delivered(String topic) {
        app.awaitEmptyOutbox();
        return App.firstCopies(app.topics.read(topic));
    }

    private List<RefusedSend> awaitRefused(int count) {
        eventually(() -> assertThat(app.operator().refusedSends("shop", 0, 10)).hasSize(count));
        return app.operator().refusedSends("shop", 0, 10);
    }

    @Test
    void anyInstanceDeliversWhatADeadOneHasLeft() throws Exception {
        instance();

        leaveBehind("shop", "events", "1", "2");

        assertThat(delivered(out)).containsExactly("1", "2");
    }

    @Test
    void aLaterSendOfItsKeyDoesNotOvertakeIt() throws Exception {
        Instance survivor = instance();
        leaveBehind("shop", "events", "1", "2");

        survivor.commit(out, "k", "3");

        assertThat(delivered(out)).containsExactly("1", "2", "3");
    }

    @Test
    void commitsThatGoRoundThreeInstancesArriveInTheirOrderAndOnce() throws Exception {
        List<Instance> instances = List.of(instance(), instance(), instance());
        List<String> all = IntStream.range(0, 300).mapToObj(String::valueOf).toList();

        for (int i = 0; i < all.size(); i++) {
            instances.get(i % 3).commit(out, "k", all.get(i));
        }
        app.awaitEmptyOutbox();
        instances.forEach(instance -> instance.deduplicator.pause());

        assertThat(App.values(app.topics.read(out))).isEqualTo(all);
    }

    @Test
    void aCopyHasTheIdOfTheFirst() throws Exception {
        AtomicBoolean first = new AtomicBoolean(true);
        app.faults.intercept(call -> {
            if (call.deletes("dedup_outbox") && first.getAndSet(false)) {
                throw call.cut();
            }
            return call.proceed();
        });

        new Instance(app.dataSource, "shop", "events").commit(out, "k", "event");

        assertThat(delivered(out)).containsExactly("event");
        assertThat(app.topics.read(out)).hasSize(2);
    }

    @Test
    void aTransactionThatCommitsLateHoldsUpNobodyAndIsNotSkipped() throws Exception {
        Instance other = instance();
        CountDownLatch stored = new CountDownLatch(1);
        CompletableFuture<Object> mayCommit = new CompletableFuture<>();
        Thread slow = Thread.currentThread();
        Instance late = new Instance(app.dataSource, "shop", "events");
        app.faults.intercept(call -> {
            if (call.isCommit() && Thread.currentThread().equals(slow)) {
                stored.countDown();
                mayCommit.join();
            } else if (call.fetchesSends()) {
                throw new SQLException("Its own relay is dead");
            }
            return call.proceed();
        });
        CompletableFuture<?> meanwhile = CompletableFuture.runAsync(
                        () -> Assertions.assertDoesNotThrow(() -> {
                            stored.await();
                            other.commit(
                                    out,
                                    "k",
                                    IntStream.range(0, 50)
                                            .mapToObj(String::valueOf)
                                            .toArray(String[]::new));
                            assertThat(delivered(out)).hasSize(50);
                        }),
                        task -> new Thread(task).start())
                .whenComplete((done, failure) -> mayCommit.complete(true));

        late.commit(out, "k", "late");
        late.deduplicator.close();

        meanwhile.get();
        assertThat(delivered(out)).hasSize(51).endsWith("late");
    }

    @Test
    void aSendThatTheBrokerRejectsHoldsOnlyItsOwnKeyUntilItIsDiscarded() throws Exception {
        String small = out + "-small";
        app.topics.create(small, 1, Map.of("max.message.bytes", "20000"));
        Instance instance = instance();

        instance.commit(List.of(
                new ProducerRecord<>(small, "k", "before"),
                new ProducerRecord<>(small, "k", "x".repeat(30_000)),
                new ProducerRecord<>(small, "k", "behind"),
                new ProducerRecord<>(small, "other", "other key")));

        RefusedSend refused = awaitRefused(1).get(0);
        assertThat(refused.error()).contains("RecordTooLargeException");
        assertThat(refused.behind()).isEqualTo(1);
        eventually(() -> assertThat(App.firstCopies(app.topics.read(small))).containsExactly("before", "other key"));
        eventually(() -> assertThat(app.operator().backlog("shop").sends())
                .matches(sends -> sends.waiting() == 2 && sends.refused() == 1));
        assertThat(HealthReport.of(instance.deduplicator).status()).isEqualTo("DEGRADED");

        assertThat(app.operator().discardSend(refused.id() + 1))
                .as("one that only waits")
                .isFalse();
        assertThat(app.operator().discardSend(refused.id())).isTrue();

        assertThat(delivered(small)).containsExactly("before", "other key", "behind");
        assertThat(HealthReport.of(instance.deduplicator).status()).isEqualTo("UP");
    }

    @Test
    void oneInvalidRecordInABatchIsFoundAmongTheOthersOfItsKey() throws Exception {
        long inAYear = System.currentTimeMillis() + Duration.ofDays(365).toMillis();

        instance()
                .commit(List.of(
                        new ProducerRecord<>(out, "k", "1"),
                        new ProducerRecord<>(out, "k", "2"),
                        new ProducerRecord<>(out, null, inAYear, "k", "from the future"),
                        new ProducerRecord<>(out, "k", "behind"),
                        new ProducerRecord<>(out, 7, "other", "to no partition")));

        assertThat(awaitRefused(2))
                .extracting(refused -> new String(refused.record().value(), UTF_8))
                .containsExactly("from the future", "to no partition");
        assertThat(App.firstCopies(app.topics.read(out))).containsExactly("1", "2");
    }

    @Test
    void sendsToAMissingTopicWaitForItWhileOthersFlow() throws Exception {
        String missing = out + "-missing";
        Instance instance = instance();

        instance.commit(missing, "k", "1", "2");
        instance.commit(out, "k", "flows");

        RefusedSend refused = awaitRefused(1).get(0);
        assertThat(refused.error()).contains("There is no topic " + missing);
        assertThat(App.values(app.awaitRecords(out, 1))).containsExactly("flows");

        app.topics.create(missing, 1);
        assertThat(app.operator().retrySend(refused.id())).isTrue();
        assertThat(delivered(missing)).containsExactly("1", "2");
        eventually(() ->
                assertThat(app.db.number("SELECT COUNT(*) FROM dedup_refusal")).isZero());
    }

    @Test
    void aRenamedProducersSendsAreTakenOverButNotAnotherApplications() throws Exception {
        leaveBehind("shop", "old name", "ours");
        leaveBehind("bank", "events", "theirs");
        app.db.jdbc().update("UPDATE dedup_outbox SET stored_ms = 0");
        app.db.jdbc().update("UPDATE dedup_relay SET due_ms = 0");

        instance();

        eventually(() ->
                assertThat(app.operator().backlog("shop").sends().waiting()).isZero());
        assertThat(App.firstCopies(app.topics.read(out))).containsExactly("ours");
        assertThat(app.operator().backlog("bank").sends().waiting()).isEqualTo(1);
    }

    @Test
    void sendsSurviveTheNamingOfTheirApplication() throws Exception {
        leaveBehind(null, "events", "1");
        app.db.jdbc().update("UPDATE dedup_outbox SET stored_ms = 0");
        app.db.jdbc().update("UPDATE dedup_relay SET due_ms = 0, cluster = 'another address'");

        instance();

        assertThat(delivered(out)).containsExactly("1");
    }

    @Test
    void aRelayThatCannotRegisterTriesOnceASecond() throws Exception {
        List<Long> tries = new CopyOnWriteArrayList<>();
        app.faults.intercept(call -> {
            if (call.inserts("dedup_relay") && tries.add(System.nanoTime()) && tries.size() < 4) {
                throw new SQLException("permission denied");
            }
            return call.proceed();
        });

        new Instance(app.dataSource, "shop", "events").commit(out, "k", "1");

        assertThat(delivered(out)).containsExactly("1");
        assertThat(Duration.ofNanos(tries.get(3) - tries.get(0))).isGreaterThan(Duration.ofMillis(500));
    }

    @Test
    void thousandsOfOneKeyAndLargeOnesKeepTheirOrder() throws Exception {
        String[] values = IntStream.range(0, 5000)
                .mapToObj(i -> i + " ".repeat(i % 250 == 0 ? 900_000 : 0))
                .toArray(String[]::new);

        instance().commit(out, "k", values);

        assertThat(delivered(out).equals(List.of(values))).isTrue();
    }

    /** An exclusive lock is replayed on a standby, where it waits for a backup that reads the table. */
    @Test
    void manySendsTakeNoExclusiveLockAndNeitherDoesTheVacuumBehindThem() throws Exception {
        Assumptions.assumeTrue(app.db.kind() == DatabaseKind.POSTGRESQL, "InnoDB keeps old rows in its undo log");
        Instance instance = instance();
        String value = "x".repeat(1500);
        long file = app.db.number("SELECT CAST(pg_relation_filenode('dedup_outbox') AS BIGINT)");
        for (int i = 0; i < 20; i++) {
            instance.commit(IntStream.range(0, 1000)
                    .mapToObj(key -> new ProducerRecord<>(out, "" + key, value))
                    .toList());
            app.awaitEmptyOutbox();
        }
        long size = app.db.number("SELECT pg_relation_size('dedup_outbox')");
        app.db.jdbc().execute("VACUUM dedup_outbox");

        assertThat(app.db.number("SELECT CAST(pg_relation_filenode('dedup_outbox') AS BIGINT)"))
                .as("the table's file")
                .isEqualTo(file);
        assertThat(app.db.number("SELECT pg_relation_size('dedup_outbox')")).isEqualTo(size);
        assertThat(app.topics.endOffsets(out).values()).containsExactly(20_000L);
    }

    /** The first relay has read send 1, and is held up until the second instance has committed 2 and has had time to deliver it. */
    @Test
    void aRelayThatIsSlowDoesNotLeaveAnOlderValueLast() throws Exception {
        Instance second = instance();
        second.commit(out, "warm", "up");
        app.awaitEmptyOutbox();
        CountDownLatch hasRead = new CountDownLatch(1);
        CompletableFuture<Object> mayGoOn = new CompletableFuture<>();
        app.faults.intercept(call -> {
            Object answer = call.proceed();
            if (call.fetchesSends()) {
                hasRead.countDown();
                mayGoOn.join();
            }
            return answer;
        });
        Instance first = new Instance(app.dataSource, "shop", "events");
        first.commit(out, "k", "1");
        hasRead.await();

        second.commit(List.of(new ProducerRecord<>(out, "k", "2"), new ProducerRecord<>(out, "other", "behind")));
        eventually(() -> assertThat(App.values(app.topics.read(out))).contains("behind"));
        mayGoOn.complete(true);
        first.deduplicator.pause();
        app.awaitEmptyOutbox();

        assertThat(App.values(app.topics.read(out))).containsExactly("up", "behind", "1", "2");
    }
}
