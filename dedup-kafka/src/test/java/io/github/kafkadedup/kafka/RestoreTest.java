package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static io.github.kafkadedup.test.DatabaseKind.POSTGRESQL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.operator.Loss;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.Dump;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.net.ConnectException;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** The database goes back in time, and nobody types a command. */
class RestoreTest {
    abstract static class Base {
        @Autowired
        Script script;
    }

    static class Books extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class InGroups extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true)
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class InBatches extends Base {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        void on(List<String> values) {
            values.forEach(script::write);
        }
    }

    static class OnLanes extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, parallelism = 4)
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class Acks extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        void on(String value, Acknowledgment ack) throws Exception {
            script.book(value);
            ack.acknowledge();
        }
    }

    static class Announces extends Base {
        @Autowired
        KafkaTemplate<Object, Object> kafka;

        @Value("${topic}-events")
        String events;

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        void on(String value) throws Exception {
            script.book(value);
            var unused = kafka.send(events, "key", value + " booked");
            unused = kafka.send(events, "key", value + " billed");
        }
    }

    static class Charges extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = ConnectException.class, reconciler = "ask")
        void on(String value) throws Exception {
            script.call("connect " + value);
            Restores.Gateway.charge(script, value);
            script.write(value);
        }

        Verdict ask(String value) {
            script.write(value);
            return script.count(value) > 0 ? Verdict.happened() : Verdict.didNotHappen();
        }
    }

    static class ChargesBlindly extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, ordered = false)
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class TakesSteps extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        void on(String value) throws Exception {
            String receipt = Step.named("charge")
                    .reconcile(key -> Restores.Gateway.lookUp(script, value))
                    .call(String.class, key -> Restores.Gateway.charge(script, value));
            Step.named("index").repeatable().run(key -> script.call("index " + value));
            script.call("between " + value);
            Step.named("ship")
                    .reconcile(key -> Restores.Gateway.lookUp(script, "ship " + value))
                    .run(key -> script.call("ship " + value));
            script.write(receipt.substring("receipt ".length()));
        }
    }

    static class Mails extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        void on(String value) throws Exception {
            Step.named("mail").run(key -> script.call(value));
            script.write(value);
        }
    }

    /** Takes a dump after 10 records, and handles 20 more. */
    private static Dump runPastADump(Restores test, Class<?> listener) {
        test.app.start(listener);
        Dump dump = test.send(0, 10).dumpWhenChecked();
        test.send(10, 30).app.drained();
        return dump;
    }

    private static List<String> charges(App app, String prefix) {
        return app.script.calls.stream().filter(call -> call.startsWith(prefix)).toList();
    }

    @ParameterizedTest
    @ValueSource(
            classes = {
                Books.class,
                InGroups.class,
                InBatches.class,
                OnLanes.class,
                Acks.class,
                Charges.class,
                TakesSteps.class
            })
    void whatWasLostWhileItWasDownRunsAheadOfNewerRecords(Class<?> listener) throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            test.app.partitions(2).with("spring.kafka.listener.ack-mode", listener == Acks.class ? "manual" : "batch");
            Dump dump = runPastADump(test, listener);
            test.app.stop();
            test.restore(dump);

            test.send(30, 40).app.start(listener);

            test.assertBooked(40);
            assertThat(test.awaitRecovery().records()).isEqualTo(20);
            if (listener == Charges.class || listener == TakesSteps.class) {
                assertThat(charges(test.app, "r")).hasSize(40).doesNotHaveDuplicates();
                assertThat(charges(test.app, "ship")).doesNotHaveDuplicates();
                assertThat(test.app.db.number("SELECT COUNT(*) FROM dedup_case"))
                        .isZero();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Books.class, InBatches.class, OnLanes.class, Charges.class})
    void aRunningListenerNoticesItBeforeItsNextRecord(Class<?> listener) throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            test.restore(runPastADump(test, listener));

            test.send(30, 40).assertBooked(40);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL", "MYSQL_PREPARED"})
    void anIdleListenerNoticesItAndSaysSoEverywhere(DatabaseKind kind) throws IOException {
        try (Restores test = new Restores(kind);
                Logs logs = new Logs()) {
            App app = test.app;
            Dump dump = runPastADump(test, TakesSteps.class);
            test.dumpWhenChecked();
            MeterRegistry meters = new SimpleMeterRegistry();
            Deduplicator deduplicator = app.context.getBean(Deduplicator.class);
            new DedupMetrics(deduplicator).bindTo(meters);

            test.restore(dump);

            test.assertBooked(30);
            assertThat(test.awaitRecovery().stretches()).containsExactly(new Loss.Stretch(app.name, 0, 10, 10, 30, 0));
            assertThat(charges(app, "r")).hasSize(30);
            assertThat(charges(app, "index")).as("a repeatable step runs again").hasSize(50);
            String said = "up to 20 record(s) is lost (" + app.name + "/0 at 10 to 29)";
            assertThat(logs.with(said)).hasSize(1);
            assertThat(app.operator().history(app.name))
                    .singleElement()
                    .satisfies(event -> assertThat(event.note()).contains(said, "Erasures and decisions after"));
            assertThat(meters.get("dedup.loss.records").gauge().value()).isEqualTo(20);
            assertThat(HealthReport.of(deduplicator).details().toString()).contains("records=20");
        }
    }

    @Test
    void theSameBackupCanBeRestoredTwice() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            Dump dump = runPastADump(test, Charges.class);
            for (int time = 0; time < 2; time++) {
                test.app.stop();
                test.restore(dump);
                test.app.start(Charges.class);
                test.assertBooked(30);
            }
            assertThat(charges(test.app, "r")).hasSize(30);
        }
    }

    @Test
    void aBackupFromBeforeThePartitionsFirstRecordLosesNothingAndRepeatsNothingOlder() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app
                    .send("from before the annotation")
                    .with("spring.kafka.listener.auto-startup", false)
                    .start(Books.class);
            Dump dump = test.dump();
            app.stop();
            moveTo(app, 1);
            app.with("spring.kafka.listener.auto-startup", true).start(Books.class);
            test.send(0, 10).app.drained();
            app.stop();
            test.restore(dump);

            app.start(Books.class);

            test.assertBooked(10);
        }
    }

    static void moveTo(App app, long offset) {
        eventually(() -> Assertions.assertDoesNotThrow(() -> app.topics
                .admin()
                .alterConsumerGroupOffsets(
                        app.name, Map.of(new TopicPartition(app.name, 0), new OffsetAndMetadata(offset)))
                .all()
                .get()));
    }

    @Test
    void aSendThatIsMadeAgainHasItsFirstId() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            String events = test.app.name + "-events";
            test.app.topics.create(events, 1);
            Dump dump = runPastADump(test, Announces.class);
            test.app.awaitEmptyOutbox();

            test.restore(dump);

            test.assertBooked(30);
            assertThat(App.firstCopies(test.app.awaitRecords(events, 100)))
                    .hasSize(60)
                    .doesNotHaveDuplicates();
        }
    }

    @Test
    void underKafkaTransactionsToo() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            test.app.with("spring.kafka.producer.transaction-id-prefix", test.app.name);
            Dump dump = runPastADump(test, Books.class);
            test.app.stop();
            test.restore(dump);

            test.app.start(Books.class);

            test.assertBooked(30);
        }
    }

    /** The replay has moved no offset. */
    @Test
    void aFailedCaseThatComesBackIsAskedAboutAndNotChargedAgain() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app;
            app.script.fail("connect r0", Integer.MAX_VALUE, new ConnectException());
            app.start(Charges.class);
            Dump dump = test.send(0, 1).dumpWhenChecked();
            app.script.heal();
            assertThat(app.replayed()).containsExactly("r0");
            app.stop();
            test.restore(dump);
            app.openCases().forEach(parked -> app.operator().decide(parked, Decision.REPLAY, "tester", ""));

            app.start(Charges.class);

            test.assertBooked(1);
            assertThat(app.script.count("r0")).isOne();
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {ChargesBlindly.class, Mails.class})
    void withoutAReconcilerTheyWaitForAPersonAsOneGroup(Class<?> listener) throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app.start(listener);
            Dump dump = test.send(0, 5).dumpWhenChecked();
            test.send(5, 10).app.drained();
            app.stop();
            test.restore(dump);
            app.start(listener);
            test.awaitRecovery();

            assertThat(app.operator().groups(CaseFilter.open(app.name)))
                    .singleElement()
                    .satisfies(group -> {
                        assertThat(group.cases()).isEqualTo(5);
                        assertThat(group.error()).endsWith("MayHaveRun");
                    });
            assertThat(app.script.calls).hasSize(10);

            app.openCases().forEach(parked -> app.operator().decide(parked, Decision.DID_NOT_HAPPEN, "tester", ""));
            test.assertBooked(10);
            assertThat(app.script.calls)
                    .as("each runs once on the person's word")
                    .hasSize(15);
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Charges.class, TakesSteps.class})
    void workWhoseClaimIsLostUnderItNeedsNoPerson(Class<?> listener) throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app.start(listener);
            Dump dump = test.send(0, 5).dumpWhenChecked();
            app.script.on("r5", call -> test.restore(dump));

            test.send(5, 11).assertBooked(11);

            assertThat(charges(app, "r")).hasSize(11);
        }
    }

    static class BooksLate extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        void on(String value) throws Exception {
            script.call(value);
            script.write(value);
        }
    }

    /** The restore comes between a record's look and its first statement, and cuts no connection. */
    @Test
    void aRecordThatGetsItsConnectionBehindTheFailoverOvertakesNothing() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app.start(BooksLate.class);
            Dump dump = test.send(0, 5).dumpWhenChecked();
            app.script.on("r10", call -> {
                if (call == 1) {
                    long start = System.nanoTime();
                    app.faults.intercept(statement -> {
                        if (!Thread.currentThread().getName().contains("KafkaListener")) {
                            throw new SQLException("No check in the background", "08006");
                        }
                        return statement.proceed();
                    });
                    eventually(() -> Assertions.assertDoesNotThrow(dump::restore));
                    eventually(() -> assertThat(Duration.ofNanos(System.nanoTime() - start))
                            .as("the time of a failover")
                            .isGreaterThan(Duration.ofMillis(300)));
                } else {
                    app.faults.heal();
                }
            });

            test.send(5, 11);

            eventually(() -> assertThat(app.ledger()).hasSize(11));
            app.faults.heal();
            test.assertBooked(11);
        }
    }

    @Test
    void aStandbyThatHasOnlyTheClaimOfAFailedAttemptRepeatsNoStep() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app.with("dedup.retry.back-off", "3s");
            CompletableFuture<Dump> dump = new CompletableFuture<>();
            app.script.fail("between r0", 1);
            app.start(TakesSteps.class).faults.intercept(statement -> {
                if (statement.inserts("dedup_step") && !dump.isDone()) {
                    dump.complete(test.dump());
                }
                return statement.proceed();
            });
            test.send(0, 1);
            eventually(() -> assertThat(
                            app.db.number("SELECT COUNT(*) FROM dedup_inbox WHERE state = 'FAILED' OR attempt > 1"))
                    .isOne());

            test.restore(dump.join());

            test.assertBooked(1);
            assertThat(app.script.count("r0")).isOne();
        }
    }

    static class OfOnePartition extends Charges {
        @Override
        @KafkaListener(
                topicPartitions =
                        @org.springframework.kafka.annotation.TopicPartition(topic = "${topic}", partitions = "0"))
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, reconciler = "ask")
        void on(String value) throws Exception {
            super.on(value);
        }
    }

    @Test
    void aPartitionThatTheListenerLeavesOutKeepsNothingWaiting() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app.partitions(2).start(OfOnePartition.class);
            app.sendTo(1, "not ours");
            Dump dump = test.dump();
            app.sendTo(0, "r0");
            eventually(() -> assertThat(app.committed()).isOne());

            test.restore(dump);

            test.awaitRecovery();
            assertThat(app.ledger()).containsExactly("r0");
        }
    }

    @Test
    void aStepThatIsLostWhileItsClaimStandsIsNotRepeated() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app.start(TakesSteps.class);
            app.script.on("between r0", call -> {
                if (call == 1) {
                    app.db.jdbc().update("DELETE FROM dedup_step");
                    throw new IllegalStateException("failing on purpose");
                }
            });

            test.send(0, 1).assertBooked(1);

            assertThat(app.script.count("r0")).isOne();
        }
    }

    @Test
    void whatTheTopicNoLongerHasIsReportedByItsOffsets() throws Exception {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app;
            Dump dump = runPastADump(test, Books.class);
            app.stop();
            app.topics
                    .admin()
                    .deleteRecords(Map.of(new TopicPartition(app.name, 0), RecordsToDelete.beforeOffset(17)))
                    .all()
                    .get();
            test.restore(dump);

            app.start(Books.class);

            assertThat(test.awaitRecovery().gone()).isEqualTo(7);
            assertThat(app.drained()).hasSize(23);
            assertThat(app.operator().history(app.name).get(0).note())
                    .contains("no longer have 7 of them (" + app.name + "/0 at 10 to 16)");
        }
    }

    @Test
    void aPersonDeclaresItWhereTheOffsetsWereMovedAlready() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app;
            Instant start = Instant.now();
            Dump dump = runPastADump(test, Charges.class);
            app.stop();
            test.restore(dump);
            app.topics.rewind(app.name, app.name);

            app.operator().recover(app.name, start, Intent.of("tester", "restored"));
            app.start(Charges.class);

            test.assertBooked(30);
            assertThat(charges(app, "r")).hasSize(30);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void aPlainConsumerReadsThemAgain(int parallelism) throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app;
            Schema.create(app.dataSource);
            test.send(0, 10);
            consume(app, parallelism, 10);
            Dump dump = test.dump();
            test.send(10, 20);
            consume(app, parallelism, 20);
            test.restore(dump);

            test.send(20, 30);
            consume(app, parallelism, 30);

            test.assertBooked(30);
        }
    }

    private static void consume(App app, int parallelism, int count) {
        try (var kafka = new KafkaConsumer<String, String>(app.consumerSettings());
                var consumer = DeduplicatedConsumer.around(kafka, app.consumerSettings())
                        .scope(app.name, TRANSACTIONAL)
                        .parallelism(parallelism)
                        .build(
                                app.dataSource,
                                (record, connection) -> new JdbcTemplate(app.dataSource)
                                        .update("INSERT INTO ledger (entry) VALUES (?)", record.value()))) {
            kafka.subscribe(List.of(app.name), consumer.rebalanceListener());
            while (app.committed() < count && !Thread.currentThread().isInterrupted()) {
                consumer.poll(Duration.ofMillis(50));
            }
        }
    }

    static class Retries extends Base {
        @RetryableTopic(attempts = "2", backOff = @BackOff(delay = 100), autoCreateTopics = "false")
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    /** The main topic's offset is in the backup, so only the retry topic has the lost record. */
    @Test
    void aRetryTopicIsReadAgainToo() throws IOException {
        try (Restores test = new Restores(POSTGRESQL)) {
            App app = test.app;
            Stream.of("-retry", "-dlt").forEach(suffix -> app.topics.create(app.name + suffix, 1));
            CompletableFuture<Dump> dump = new CompletableFuture<>();
            app.script.on("r0", call -> {
                if (call == 1) {
                    throw new IOException("failing on purpose");
                }
                if (call == 2) {
                    eventually(() -> assertThat(app.db.number(
                                    "SELECT passed FROM dedup_progress WHERE topic = ? UNION ALL SELECT 0 ORDER BY 1 DESC LIMIT 1",
                                    app.name))
                            .isOne());
                    dump.complete(test.dump());
                }
            });
            app.start(Retries.class, WithScheduler.class);
            test.send(0, 1).assertBooked(1);
            app.stop();
            test.restore(dump.join());

            app.start(Retries.class, WithScheduler.class);

            test.assertBooked(1);
            assertThat(test.awaitRecovery().stretches())
                    .extracting(Loss.Stretch::topic)
                    .containsExactly(app.name + "-retry");
        }
    }

    static class WithScheduler {
        @Bean
        ThreadPoolTaskScheduler scheduler() {
            return new ThreadPoolTaskScheduler();
        }
    }
}
