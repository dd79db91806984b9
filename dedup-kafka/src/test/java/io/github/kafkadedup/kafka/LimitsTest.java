package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.RedisLock;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.internal.RedisServer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.MessageListenerContainer;

/** The library beside what else the process needs: its connections, its memory, its scrapes and its own pauses. */
class LimitsTest {
    @AutoClose
    private final App app = new App();

    private final CompletableFuture<Object> over = new CompletableFuture<>();

    @AfterEach
    void letGo() {
        over.complete(true);
    }

    private MessageListenerContainer container() {
        return app.context
                .getBean(KafkaListenerEndpointRegistry.class)
                .getListenerContainers()
                .iterator()
                .next();
    }

    static class ReadsAndCalls extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, parallelism = 100)
        public void on(String value) throws Exception {
            script.jdbc.execute("SELECT 1");
            script.call("call");
        }
    }

    /** Each slow call ends only when the test lets it, so the count of those is the time that the other scope has waited. */
    @Test
    void aScopeOfSlowCallsLeavesAnotherItsTurns() throws Exception {
        Semaphore ends = new Semaphore(0);
        app.script.on("call", call -> ends.acquire());
        app.send(IntStream.range(0, 200).mapToObj(String::valueOf).toArray(String[]::new))
                .start(ReadsAndCalls.class);
        try {
            eventually(() -> assertThat(app.script.count("call")).isEqualTo(8));
            FutureTask<Object> quick = new FutureTask<>(() -> {
                var scope = app.context
                        .getBean(Deduplicator.class)
                        .scope("quick-" + app.name, TRANSACTIONAL)
                        .open();
                for (int i = 0; i < 10; i++) {
                    var call = scope.key(i);
                    eventually(() -> assertThat(
                                    call.run(() -> app.script.write("quick")).succeeded())
                            .isTrue());
                }
                return true;
            });
            Thread thread = new Thread(quick);
            thread.start();
            eventually(() -> assertThat(thread.getStackTrace())
                    .anyMatch(frame -> frame.getMethodName().equals("take")));
            ends.release();

            quick.get(60, TimeUnit.SECONDS);
        } finally {
            ends.release(1000);
        }
        assertThat(app.settled()).hasSize(10);
    }

    @org.springframework.context.annotation.Scope("prototype")
    public static class OneOfMany extends Listeners.Scripted {
        private final String name;

        OneOfMany(String name) {
            this.name = name;
        }

        public String getName() {
            return name;
        }

        @KafkaListener(topics = "${topic}", groupId = "#{__listener.name}")
        @Deduplicated(scope = "#{__listener.name}", effects = EXTERNAL, parallelism = 2)
        public void on(String value) throws Exception {
            script.call("call");
        }
    }

    @Test
    void theLanesOfAllScopesShareOneBudgetOfMemory() {
        app.partitions(1).start(OneOfMany.class).script.on("call", call -> over.get());
        IntStream.range(0, 6).forEach(scope -> app.context.getBean(OneOfMany.class, app.name + "-" + scope));
        var containers =
                app.context.getBean(KafkaListenerEndpointRegistry.class).getListenerContainers();
        String value = "x".repeat(100_000);
        app.send(IntStream.range(0, 250)
                .mapToObj(i -> app.record("k" + i, value))
                .toList());
        ToDoubleFunction<MessageListenerContainer> fetched = container -> container.metrics().values().stream()
                .flatMap(metrics -> metrics.entrySet().stream())
                .filter(metric -> metric.getKey().name().equals("bytes-consumed-total")
                        && !metric.getKey().tags().containsKey("topic"))
                .mapToDouble(metric -> (Double) metric.getValue().metricValue())
                .sum();

        // Each has fetched its share, and then polls on and on without taking more.
        eventually(() -> assertThat(containers).allMatch(container -> fetched.applyAsDouble(container) > 8e6));
        Awaitility.await()
                .dontCatchUncaughtExceptions()
                .during(Duration.ofSeconds(2))
                .atMost(Duration.ofSeconds(10))
                .untilAsserted(() -> assertThat(
                                containers.stream().mapToDouble(fetched).sum())
                        .as("bytes, of 150 MB")
                        .isLessThan(90e6));
    }

    static class Meters {
        @Bean
        MeterRegistry registry() {
            return new SimpleMeterRegistry();
        }
    }

    @Test
    void aScrapeDoesNotWaitForTheDatabase() throws Exception {
        app.start(Listeners.Plain.class, Meters.class);
        app.faults.intercept(call -> {
            over.join();
            return call.proceed();
        });
        Gauge open = app.context
                .getBean(MeterRegistry.class)
                .get("dedup.cases.oldest")
                .gauge();

        assertThat(CompletableFuture.supplyAsync(open::value, task -> new Thread(task).start())
                        .get(20, TimeUnit.SECONDS))
                .isNaN();
        over.complete(true);
        eventually(() -> assertThat(open.value()).isZero());
    }

    @Test
    void theOutageOfAChannelThatTheLeaseHasClosedNamesTheInterrupt(@TempDir Path folder) throws Exception {
        try (Logs logs = new Logs();
                FileChannel shared = FileChannel.open(
                        folder.resolve("audit"), StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
            app.with("dedup.lease", "1s").start(Listeners.External.class).script.on("a", call -> {
                app.faults.intercept(statement -> {
                    throw new SQLException("away on purpose", "08006");
                });
                try {
                    while (shared.write(ByteBuffer.allocate(1), 0) > 0) {
                        LockSupport.parkNanos(10_000_000);
                    }
                } finally {
                    app.faults.heal();
                }
            });
            Stream.of("b", "c", "d")
                    .forEach(value -> app.script.on(value, call -> shared.write(ByteBuffer.allocate(1))));
            app.send("a", "b", "c", "d");

            eventually(() -> assertThat(logs.with(app.name + ": an outage"))
                    .singleElement()
                    .asString()
                    .contains("The cause is the interrupt"));
        }
    }

    @Test
    void aPauseThatTheApplicationAsksForDuringADeferralOutlastsIt() {
        TopicPartition partition = new TopicPartition(app.name, 0);
        app.partitions(2).start(Listeners.Plain.class).script.fail("a", 1);
        app.sendTo(0, "a");
        eventually(() ->
                assertThat(container().isPartitionPauseRequested(partition)).isTrue());

        container().pausePartition(partition);
        // A later failure has a wait of the same length, which so ends later.
        app.script.fail("b", 1);
        app.sendTo(1, "b");

        eventually(() -> assertThat(app.ledger()).contains("b"));
        assertThat(container().isPartitionPauseRequested(partition)).isTrue();
        container().resumePartition(partition);
        assertThat(app.settled()).containsExactlyInAnyOrder("a", "b");
    }

    static class Lanes extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, parallelism = 2, reconciler = "ask")
        public void on(String value) throws Exception {
            script.call(value);
            script.write(value);
        }

        Verdict ask(String value) {
            script.calls.add("asked");
            return Verdict.didNotHappen();
        }
    }

    static class FixingOffsets {
        @Bean
        ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> fixTxOffsets() {
            return container -> container.getContainerProperties().setFixTxOffsets(true);
        }
    }

    @Test
    void lanesKeepFixTxOffsets() {
        app.partitions(1).start(Lanes.class, FixingOffsets.class);
        try (var producer = new KafkaProducer<>(
                Map.<String, Object>of("bootstrap.servers", Servers.kafka(), "transactional.id", app.name),
                new ByteArraySerializer(),
                new ByteArraySerializer())) {
            producer.initTransactions();
            producer.beginTransaction();
            var unused = producer.send(app.record("k", "a"));
            producer.commitTransaction();
        }

        eventually(() -> assertThat(app.committed()).isEqualTo(2));
        assertThat(app.ledger()).containsExactly("a");
    }

    @Test
    void aCallThatHangsBecomesADoubtThatNothingRunsAgainAndTheOtherKeysGoOn() {
        app.with("dedup.lease", "1s")
                .with("dedup.reconcile-after", "0s")
                .with("spring.kafka.consumer.max-poll-interval", "10s");
        // A call on a plain socket does not end at an interrupt either.
        app.script.on("hangs", call -> {
            if (call == 1) {
                over.join();
            }
        });
        app.sendWithKey("k", "hangs", "behind").send("other").start(Lanes.class);

        assertThat(app.drained()).containsExactly("other");
        assertThat(app.reasons()).containsExactly(Reason.UNKNOWN, Reason.HELD);
        assertThat(app.openCases().get(0).error()).contains("hangs");
        eventually(() -> assertThat(app.script.count("asked")).isGreaterThan(1));
        assertThat(app.script.count("hangs")).isOne();

        over.complete(true);
        assertThat(app.settled()).containsExactly("other", "hangs", "behind");
    }

    @Test
    void aRepeatableStepThatHangsIsNotRunBesideItself() {
        app.with("dedup.lease", "1s")
                .with("dedup.reconcile-after", "0s")
                .with("spring.kafka.consumer.max-poll-interval", "10s");
        app.script.on(
                "a",
                call -> Step.named("mail").repeatable().run(key -> {
                    app.script.calls.add("mail");
                    over.join();
                }));
        app.send("a").start(Listeners.Stepped.class);

        eventually(() -> assertThat(app.reasons()).containsExactly(Reason.UNKNOWN));
        eventually(() -> assertThat(app.db.number("SELECT version FROM dedup_case"))
                .as("looks of the worker")
                .isGreaterThan(4));
        assertThat(app.script.calls).containsExactly("a", "mail");

        over.complete(true);
        app.settled();
    }

    public static class Order {
        public String id;
        public String sentAt;
    }

    static class Ignoring extends Listeners.Scripted {
        @KafkaListener(
                topics = "${topic}",
                properties = {
                    "value.deserializer=org.springframework.kafka.support.serializer.JacksonJsonDeserializer",
                    "spring.json.value.default.type=io.github.kafkadedup.kafka.LimitsTest$Order"
                })
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, ignore = "sentAt", parallelism = 2)
        public void on(Order order) throws Exception {
            script.book(order.id);
        }
    }

    @Test
    void aBeanThatALaneDefersBeforeItHasRunIsSimplyRunLater() {
        app.start(Ignoring.class, Meters.class);
        Deduplicator deduplicator = app.context.getBean(Deduplicator.class);
        var deferred = app.context
                .getBean(MeterRegistry.class)
                .get("dedup.deliveries")
                .tag("outcome", "deferred")
                .functionCounter();
        deduplicator.pause();
        app.send("{\"id\":\"a\"}");
        eventually(() -> assertThat(deferred.count()).isPositive());
        // From here on only the lane has the record.
        app.topics
                .admin()
                .deleteRecords(Map.of(new TopicPartition(app.name, 0), RecordsToDelete.beforeOffset(1)))
                .all()
                .toCompletionStage()
                .toCompletableFuture()
                .join();
        double before = deferred.count();
        eventually(() -> assertThat(
                        deferred.count() > before + 6 || !app.openCases().isEmpty())
                .isTrue());
        deduplicator.resume();

        assertThat(app.drained()).containsExactly("a");
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
    }

    @Test
    void aRedisUserWhoMayRunNoScriptsIsNamedInTheLog() {
        try (RedisServer redis = RedisServer.start();
                Logs logs = new Logs()) {
            var connections =
                    new LettuceConnectionFactory(Loopback.HOST, redis.address().getPort());
            connections.start();
            new StringRedisTemplate(connections).execute((RedisCallback<Object>) connection -> connection.execute(
                    "ACL",
                    Stream.of("SETUSER", "default", "-@scripting")
                            .map(word -> word.getBytes(UTF_8))
                            .toArray(byte[][]::new)));
            DedupSettings settings = new DedupSettings();
            settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.ALWAYS);

            Deduplicator.builder(app.db.jdbc().getDataSource())
                    .settings(settings)
                    .lock(new RedisLock(connections, settings.getLock()))
                    .build()
                    .close();

            assertThat(logs.with("NOPERM")).hasSize(1);
            connections.destroy();
        }
    }
}
