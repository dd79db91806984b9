package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.test.DatabaseKind;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.net.ConnectException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.kafka.autoconfigure.DefaultKafkaConsumerFactoryCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.context.event.EventListener;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.event.ListenerContainerIdleEvent;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;

/** Records side by side on one partition: their order, their offsets, their failures and their end. */
class ParallelTest {
    private static final int LANES = 8;

    @AutoClose
    private App app = new App().withShortWaits();

    private final CountDownLatch release = new CountDownLatch(1);

    @AfterEach
    void releaseWhatIsStuck() {
        release.countDown();
    }

    static class Rows extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, parallelism = LANES)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class Calls extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = ConnectException.class, parallelism = LANES)
        public void on(String value) throws Exception {
            script.call(value);
            script.write(value);
        }
    }

    static class Steps extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS, parallelism = LANES)
        public void on(String value) throws Exception {
            Step.named("call").retryOn(ConnectException.class).run(key -> script.call(value));
            script.write(value);
        }
    }

    /** Sends the numbers from 0, each under the Kafka key of its remainder. */
    private List<String> sendNumbers(int count, int keys) {
        List<String> numbers =
                IntStream.range(0, count).mapToObj(String::valueOf).toList();
        app.send(numbers.stream()
                .map(n -> app.record("k" + Integer.parseInt(n) % keys, n, "messageId", n))
                .toList());
        return numbers;
    }

    private static Map<Integer, List<String>> byKey(List<String> numbers, int keys) {
        return numbers.stream().collect(Collectors.groupingBy(number -> Integer.parseInt(number) % keys));
    }

    private MessageListenerContainer container() {
        return app.context
                .getBean(KafkaListenerEndpointRegistry.class)
                .getListenerContainers()
                .iterator()
                .next();
    }

    static Stream<Arguments> listenersAndDatabases() {
        return Stream.of(Rows.class, Calls.class, Steps.class)
                .flatMap(listener -> Stream.of(DatabaseKind.POSTGRESQL, DatabaseKind.MARIADB)
                        .map(kind -> arguments(listener, kind)));
    }

    @ParameterizedTest
    @MethodSource("listenersAndDatabases")
    void asManyRunAtOnceAsAllowedEachOnceAndEachKeyInOrder(Class<?> listener, DatabaseKind kind) {
        app.close();
        app = new App(kind).withShortWaits();
        CountDownLatch allLanes = new CountDownLatch(LANES);
        AtomicInteger inside = new AtomicInteger();
        AtomicInteger most = new AtomicInteger();
        List<String> numbers = sendNumbers(600, 30);
        sendNumbers(600, 30);
        numbers.forEach(number -> app.script.on(number, call -> {
            most.accumulateAndGet(inside.incrementAndGet(), Math::max);
            allLanes.countDown();
            allLanes.await();
            inside.decrementAndGet();
            if (number.endsWith("77") && call == 1) {
                throw new ConnectException();
            }
        }));

        assertThat(byKey(app.start(listener).drained(), 30)).isEqualTo(byKey(numbers, 30));

        assertThat(most).hasValue(LANES);
        assertThat(app.script.calls).hasSize(606);
        assertThat(app.openCases()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(classes = {Calls.class, Steps.class})
    void aHundredCallsFromOneSettingHoldOneConnection(Class<?> listener) {
        HikariDataSource pool = (HikariDataSource) app.dataSource;
        sendNumbers(100, 100).forEach(number -> app.script.on(number, call -> release.await()));
        app.with("dedup.scopes." + app.name + ".parallelism", 100).start(listener);

        eventually(() -> assertThat(app.script.calls).hasSize(100));
        eventually(() ->
                assertThat(pool.getHikariPoolMXBean().getActiveConnections()).isOne());

        release.countDown();
        assertThat(app.drained()).hasSize(100);
    }

    /** Settings under which the container itself would commit past the slow record, and report that it is idle. */
    static class Eager {
        final AtomicInteger idleEvents = new AtomicInteger();

        @Bean
        ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> customizer() {
            return container -> {
                container.getContainerProperties().setFixTxOffsets(true);
                container.getContainerProperties().setIdleEventInterval(1L);
            };
        }

        @EventListener
        void on(ListenerContainerIdleEvent event) {
            idleEvents.incrementAndGet();
        }
    }

    @Test
    void aSlowRecordHoldsBackItsKeyAndItsOffsetButNotItsPoll() {
        app.script.on("3", call -> release.await());
        List<String> numbers = sendNumbers(2000, 10);
        AtomicInteger idleEvents = app.start(Calls.class, Eager.class).context.getBean(Eager.class).idleEvents;
        eventually(() -> assertThat(app.script.calls).contains("3"));
        idleEvents.set(0);

        eventually(() -> assertThat(app.ledger()).hasSize(1800));
        eventually(() -> assertThat(app.committed()).isEqualTo(3));
        assertThat(app.script.calls).doesNotContain("13");
        app.send("later");
        eventually(() -> assertThat(app.ledger()).contains("later"));
        assertThat(app.committed()).isEqualTo(3);
        assertThat(idleEvents).hasValue(0);

        release.countDown();
        assertThat(byKey(
                        app.drained().stream()
                                .filter(entry -> !entry.equals("later"))
                                .toList(),
                        10))
                .isEqualTo(byKey(numbers, 10));
        eventually(() -> assertThat(idleEvents).hasPositiveValue());
    }

    @ParameterizedTest
    @ValueSource(classes = {Rows.class, Calls.class, Steps.class})
    void copiesUnderNoKafkaKeyNeverRunAtOnce(Class<?> listener) {
        app.script.on("copy", call -> release.await());
        app.send("copy", "copy", "copy", "other").start(listener);

        eventually(() -> assertThat(app.ledger()).containsExactly("other"));
        eventually(() -> assertThat(app.script.calls).contains("copy"));
        release.countDown();

        assertThat(app.drained()).containsExactlyInAnyOrder("other", "copy");
        assertThat(app.script.count("copy")).isOne();
    }

    @ParameterizedTest
    @ValueSource(classes = {Rows.class, Calls.class, Steps.class})
    void aRecordThatKeepsFailingIsParkedAndItsKeyHeldWhateverHandlerTheContainerHas(Class<?> listener) {
        app.script.fail("2", Integer.MAX_VALUE, new ConnectException());
        List<String> numbers = sendNumbers(20, 5);

        assertThat(app.start(listener, Listeners.OwnHandler.class).drained()).hasSize(16);

        assertThat(app.script.count("2")).isEqualTo(5);
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.HELD, Reason.HELD, Reason.HELD);
        app.script.heal();
        assertThat(byKey(app.replayed(), 5)).isEqualTo(byKey(numbers, 5));
    }

    @Test
    void aDoubtHoldsTheRestOfItsKeyAlthoughAllWereReadAtOnce() {
        app.script.fail("2", 1);
        sendNumbers(20, 5);

        assertThat(app.start(Calls.class).drained()).hasSize(16);

        assertThat(app.reasons()).containsExactly(Reason.UNKNOWN, Reason.HELD, Reason.HELD, Reason.HELD);
    }

    @Test
    void anOutageIsProbedInsteadOfTriedOnEveryRecordAndEndsByItself() {
        AtomicBoolean away = new AtomicBoolean(true);
        List<String> numbers = sendNumbers(1000, 500);
        numbers.forEach(number -> app.script.on(number, call -> {
            if (away.get()) {
                throw new ConnectException();
            }
        }));
        app.withDefaults().start(Calls.class);
        MeterRegistry meters = new SimpleMeterRegistry();
        new DedupMetrics(app.context.getBean(Deduplicator.class)).bindTo(meters);

        eventually(() -> assertThat(meters.get("dedup.outage").gauge().value()).isGreaterThan(5));
        assertThat(app.script.calls).hasSizeLessThan(150);
        away.set(false);

        assertThat(byKey(app.settled(), 500)).isEqualTo(byKey(numbers, 500));
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
    }

    @Test
    void whileTheDatabaseIsAwayNothingIsLostAndNoTryIsSpent() {
        app.start(Rows.class);
        AtomicInteger refused = new AtomicInteger();
        app.faults.intercept(call -> {
            refused.addAndGet(Thread.currentThread().getName().contains(app.name) ? 1 : 0);
            throw new SQLException("away", "08006");
        });
        List<String> numbers = sendNumbers(300, 100);

        eventually(() -> assertThat(refused).hasValueGreaterThan(20));
        assertThat(app.committed()).isZero();
        app.faults.heal();

        assertThat(byKey(app.drained(), 100)).isEqualTo(byKey(numbers, 100));
        assertThat(app.script.calls).hasSize(300);
    }

    public static class Lists implements Deserializer<List<String>> {
        @Override
        public List<String> deserialize(String topic, byte[] data) {
            return new ArrayList<>(List.of(new String(data, UTF_8)));
        }
    }

    static class Changing extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, parallelism = LANES)
        public void on(ConsumerRecord<String, List<String>> record) throws Exception {
            record.value().add("seen");
            script.book(record.value());
        }
    }

    @Test
    void aRetryGetsThePayloadAsItArrived() {
        app.script.fail("[a, seen]", 2);
        app.with("spring.kafka.consumer.value-deserializer", Lists.class)
                .send("a")
                .start(Changing.class);

        assertThat(app.drained()).containsExactly("[a, seen]");
    }

    static class ReadingWithAnInstance {
        @Bean
        DefaultKafkaConsumerFactoryCustomizer deserializer() {
            @SuppressWarnings({"unchecked", "rawtypes"})
            DefaultKafkaConsumerFactoryCustomizer given =
                    factory -> factory.setValueDeserializer((Deserializer) new PoisonTest.Brittle());
            return given;
        }
    }

    @ParameterizedTest
    @CsvSource({"cut,false", "cut,true", "away,false", "away,true"})
    void anUnreadableRecordIsParkedInItsTurn(String unreadable, boolean insideThePoll) {
        app.script.on("first", call -> release.await());
        app.sendWithKey("k", "first", "second", unreadable, "last");
        if (insideThePoll) {
            app.start(Calls.class, ReadingWithAnInstance.class);
        } else {
            app.with("spring.kafka.consumer.value-deserializer", ErrorHandlingDeserializer.class)
                    .with(
                            "spring.kafka.consumer.properties[spring.deserializer.value.delegate.class]",
                            PoisonTest.Brittle.class.getName())
                    .start(Calls.class);
        }
        if (unreadable.equals("cut")) {
            app.sendWithKey("other", "beside");
            eventually(() -> assertThat(app.ledger()).containsExactly("beside"));
        }
        eventually(() -> assertThat(app.script.calls).contains("first"));
        assertThat(app.openCases()).isEmpty();
        assertThat(app.committed()).isZero();

        release.countDown();
        assertThat(app.drained()).endsWith("first", "second");
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.HELD);
        PoisonTest.Brittle.MENDED.add(app.name);
        assertThat(app.replayed()).endsWith("first", "second", unreadable, "last");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void atAStopRunningWorkFinishesAndNothingNewStarts(boolean ofTheApplication) throws Exception {
        sendNumbers(100, 100).forEach(number -> app.script.on(number, call -> release.await()));
        app.start(Calls.class);
        eventually(() -> assertThat(app.script.calls).hasSize(LANES));

        CompletableFuture<Void> stopped = CompletableFuture.runAsync(ofTheApplication ? app::stop : container()::stop);
        awaitConsumerWaitingForLanes();
        release.countDown();
        stopped.get();

        assertThat(app.ledger()).hasSize(LANES);
        assertThat(app.script.calls).hasSize(LANES);
        assertThat(app.committed()).isEqualTo(LANES);
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_inbox WHERE state <> 'SUCCEEDED'"))
                .isZero();
    }

    private static void awaitConsumerWaitingForLanes() {
        eventually(() -> assertThat(Thread.getAllStackTraces().values())
                .anyMatch(stack -> Arrays.toString(stack).matches(".*RecordFeed.drop.*LaneIntake.giveUp.*")));
    }

    @Test
    void aRebalanceWaitsForRunningWorkAndRepeatsNothing() {
        List<String> numbers = sendNumbers(200, 20);
        numbers.forEach(number -> app.script.on(number, call -> release.await()));
        app.start(Calls.class);
        eventually(() -> assertThat(app.script.calls).hasSize(LANES));

        container().enforceRebalance();
        awaitConsumerWaitingForLanes();
        release.countDown();

        assertThat(byKey(app.drained(), 20)).isEqualTo(byKey(numbers, 20));
        assertThat(app.script.calls).doesNotHaveDuplicates();
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
    }

    @Test
    void aPausedContainerStartsNoneOfTheRecordsThatItHasInMemory() {
        sendNumbers(100, 100).forEach(number -> app.script.on(number, call -> release.await()));
        app.start(Calls.class);
        eventually(() -> assertThat(app.script.calls).hasSize(LANES));

        container().pause();
        eventually(() -> assertThat(container().isContainerPaused()).isTrue());
        // The container says so just before the poll that the lanes hear of it in.
        eventually(() -> assertThat(Thread.getAllStackTraces().values())
                .anyMatch(stack -> Arrays.toString(stack).matches(".*KafkaConsumer.poll.*pollConsumer.*")));
        release.countDown();

        eventually(() -> assertThat(app.committed()).isEqualTo(LANES));
        assertThat(app.script.calls).hasSize(LANES);
        container().resume();
        assertThat(app.drained()).hasSize(100);
    }

    public static class Counting implements Deserializer<String> {
        static final AtomicInteger LARGE = new AtomicInteger();

        @Override
        public String deserialize(String topic, byte[] data) {
            LARGE.addAndGet(data.length > 1000 ? 1 : 0);
            return new String(data, UTF_8).strip();
        }
    }

    @Test
    void aPartitionThatIsFullBehindAStuckKeyIsPausedWhileTheOthersFlow() {
        app.script.on("0", call -> release.await());
        app.partitions(2).with("spring.kafka.consumer.value-deserializer", Counting.class);
        for (int i = 0; i < 200; i++) {
            app.topics.send(new ProducerRecord<>(app.name, 0, new byte[1], (i + " ".repeat(500_000)).getBytes(UTF_8)));
        }
        app.start(Calls.class);

        // Each takes a poll or more, and each poll could bring two of the large ones.
        for (int i = 1; i <= 120; i++) {
            int sent = i;
            app.sendTo(1, "beside " + sent);
            eventually(() -> assertThat(app.script.calls).contains("beside " + sent));
        }
        assertThat(Counting.LARGE).hasValueLessThan(150);

        release.countDown();
        assertThat(app.drained()).hasSize(320);
    }
}
