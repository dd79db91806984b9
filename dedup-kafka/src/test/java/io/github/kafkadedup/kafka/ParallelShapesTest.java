package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Servers;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import io.micrometer.observation.ObservationRegistry;
import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceContext;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.MDC;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.KafkaListenerErrorHandler;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.micrometer.KafkaRecordReceiverContext;
import org.springframework.messaging.handler.annotation.SendTo;

/** What surrounds a parallel listener follows its records onto the lanes. */
class ParallelShapesTest {
    @AutoClose
    private App app = new App().withShortWaits();

    static class Surrounded extends Listeners.Scripted {
        @Autowired
        ObservationRegistry observations;

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, parallelism = 4)
        public void on(String value) throws Exception {
            var traced = (KafkaRecordReceiverContext)
                    observations.getCurrentObservation().getContext();
            script.book(
                    value + " " + MDC.get("tenant") + " " + traced.getRecord().value());
        }
    }

    static class Surroundings {
        final List<String> ends = new CopyOnWriteArrayList<>();

        @Bean
        ObservationRegistry observations() {
            ObservationRegistry registry = ObservationRegistry.create();
            registry.observationConfig().observationHandler(new ObservationHandler<>() {
                @Override
                public void onStop(Observation.Context context) {
                    ends.add("span of "
                            + ((KafkaRecordReceiverContext) context).getRecord().value());
                }

                @Override
                public boolean supportsContext(Observation.Context context) {
                    return context instanceof KafkaRecordReceiverContext;
                }
            });
            return registry;
        }

        @Bean
        RecordInterceptor<Object, Object> interceptor() {
            return new RecordInterceptor<>() {
                @Override
                public ConsumerRecord<Object, Object> intercept(
                        ConsumerRecord<Object, Object> record, Consumer<Object, Object> consumer) {
                    MDC.put("tenant", "of-" + record.value());
                    return record.value().equals("dropped") ? null : record;
                }

                @Override
                public void failure(
                        ConsumerRecord<Object, Object> record, Exception failure, Consumer<Object, Object> consumer) {
                    ends.add("failure of " + record.value());
                }
            };
        }

        @Bean
        RecordFilterStrategy<Object, Object> filter() {
            return record -> record.value().equals("filtered");
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void theTraceTheInterceptorAndTheFilterFollowEachRecord(int parallelism) {
        app.with("dedup.scopes." + app.name + ".parallelism", parallelism);
        app.script.fail("b of-b b", 1);
        app.with("spring.kafka.listener.observation-enabled", true)
                .send("a", "dropped", "b", "filtered")
                .start(Surrounded.class, Surroundings.class);

        assertThat(app.drained()).containsExactlyInAnyOrder("a of-a a", "b of-b b");
        assertThat(app.context.getBean(Surroundings.class).ends)
                .containsExactlyInAnyOrder(
                        "failure of b", "span of a", "span of dropped", "span of b", "span of b", "span of filtered");
    }

    @Test
    void springsTimerCountsRecordsAndNotPolls() {
        app.send("a", "b", "c")
                .start(ParallelTest.Rows.class, SimpleMeterRegistry.class)
                .drained();

        assertThat(app.context
                        .getBean(MeterRegistry.class)
                        .get("spring.kafka.listener")
                        .tag("result", "success")
                        .timers())
                .satisfies(timers -> assertThat(timers.stream()
                                .mapToLong(timer -> timer.count())
                                .sum())
                        .isEqualTo(3));
    }

    static class Answering extends Listeners.Scripted {
        @Bean
        static KafkaListenerErrorHandler lenient() {
            return (message, failure) -> "sorry";
        }

        @KafkaListener(topics = "${topic}", errorHandler = "lenient")
        @SendTo("${topic}-replies")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, parallelism = 4)
        public String on(String value, Acknowledgment ack) throws Exception {
            script.book(value);
            if (value.equals("nacked") && script.count(value) <= 6) {
                ack.nack(Duration.ofMillis(1));
            }
            return "re " + value;
        }
    }

    @Test
    void repliesNacksAndTheListenersOwnErrorHandlerWork() {
        app.topics.create(app.name + "-replies", 1);
        app.script.fail("bad", 1);
        app.sendWithKey("k", "a", "bad", "nacked", "a").start(Answering.class);

        assertThat(app.drained()).containsExactly("a", "nacked");
        assertThat(App.values(app.awaitRecords(app.name + "-replies", 4)))
                .containsExactly("re a", "sorry", "re nacked", "re a");
        assertThat(app.openCases()).isEmpty();
    }

    static class Persisting extends Listeners.Scripted {
        @PersistenceContext
        EntityManager entities;

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS, parallelism = 30)
        public void on(ConsumerRecord<String, String> record) throws Exception {
            Step.named("call").run(key -> script.call(record.value()));
            TransactionsTest.Entry entry = new TransactionsTest.Entry();
            entry.seq = record.offset() + 1;
            entry.entry = record.value();
            entities.persist(entry);
            if (record.value().equals("7") && script.count("rolls back") == 0) {
                script.book("rolls back");
                script.jdbc.execute("ROLLBACK");
            }
        }
    }

    @Test
    void jpaOnAnEagerPoolIsToldWhatToSet() {
        assertThatThrownBy(() -> app.start(Persisting.class, TransactionsTest.Jpa.class))
                .hasMessageContainingAll("Persisting.on", "a pool of 10", "spring.datasource.connection-fetch=lazy");
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void jpaOnALazyPoolHoldsNoConnectionDuringItsCalls(DatabaseKind kind) {
        app.close();
        app = new App(kind).withShortWaits();
        HikariDataSource pool = (HikariDataSource) app.dataSource;
        app.dataSource = new LazyConnectionDataSourceProxy(pool);
        CountDownLatch release = new CountDownLatch(1);
        String[] values = IntStream.range(0, 30).mapToObj(String::valueOf).toArray(String[]::new);
        Stream.of(values).forEach(value -> app.script.on(value, call -> release.await()));
        if (kind == DatabaseKind.POSTGRESQL) {
            app.script.calls.add("rolls back");
        }
        app.db
                .jdbc()
                .execute(kind == DatabaseKind.POSTGRESQL ? "SELECT 1" : "ALTER TABLE ledger AUTO_INCREMENT = 1000");
        app.send(values).start(Persisting.class, TransactionsTest.Jpa.class);

        try {
            eventually(() -> assertThat(app.script.calls).contains(values));
            eventually(() -> assertThat(pool.getHikariPoolMXBean().getActiveConnections())
                    .isOne());
        } finally {
            release.countDown();
        }

        assertThat(app.drained()).containsExactly(values);
        assertThat(app.db.number("SELECT MAX(attempt) FROM dedup_inbox"))
                .as("attempts, of which a rollback on MariaDB ends one")
                .isEqualTo(kind == DatabaseKind.MARIADB ? 2 : 1);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPlainConsumerHasLanesToo(boolean choosesIsolation) {
        Map<String, Object> settings = plainSettings();
        if (choosesIsolation) {
            settings.put("isolation.level", "read_committed");
        }
        CountDownLatch release = new CountDownLatch(1);
        app.script.on("slow", call -> release.await());
        app.send("a").sendWithKey("k", "slow", "behind", "?", "held").send("b", "a");
        Schema.create(app.dataSource);
        MDC.put("tenant", "t");
        try (var kafka = new KafkaConsumer<String, String>(settings);
                var consumer = DeduplicatedConsumer.around(kafka, settings)
                        .scope(app.name, EXTERNAL)
                        .parallelism(4)
                        .build(app.dataSource, (record, connection) -> {
                            app.script.call(record.value());
                            PlainConsumerTest.book(connection, record.value() + " " + MDC.get("tenant"));
                        })) {
            kafka.subscribe(List.of(app.name));

            while (app.ledger().size() < 2 || app.committed() < 1) {
                consumer.poll(Duration.ofMillis(50));
            }
            assertThat(app.committed()).isOne();

            release.countDown();
            while (app.committed() < 7) {
                consumer.poll(Duration.ofMillis(50));
            }
        } finally {
            release.countDown();
            MDC.clear();
        }

        assertThat(app.ledger()).hasSize(4).contains("a t", "b t").endsWith("slow t", "behind t");
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.HELD);
    }

    private Map<String, Object> plainSettings() {
        return new HashMap<>(Map.of(
                "bootstrap.servers",
                Servers.kafka(),
                "group.id",
                app.name,
                "auto.offset.reset",
                "earliest",
                "enable.auto.commit",
                false,
                "key.deserializer",
                StringDeserializer.class,
                "value.deserializer",
                FailuresTest.Picky.class));
    }

    @Test
    void aPlainConsumerStartsNothingWhilePausedAndLeavesItsPlaceAtWhatHasNotRun() {
        CountDownLatch release = new CountDownLatch(1);
        app.script.on("running", call -> release.await());
        app.sendWithKey("k", "running", "waiting");
        Schema.create(app.dataSource);
        try (var kafka = new KafkaConsumer<String, String>(plainSettings())) {
            try (var consumer = DeduplicatedConsumer.around(kafka, plainSettings())
                    .scope(app.name, EXTERNAL)
                    .parallelism(4)
                    .build(app.dataSource, (record, connection) -> app.script.call(record.value()))) {
                kafka.subscribe(List.of(app.name), consumer.rebalanceListener());
                while (app.script.calls.isEmpty()) {
                    consumer.poll(Duration.ofMillis(50));
                }
                consumer.pause(kafka.assignment());
                release.countDown();
                while (app.committed() < 1) {
                    consumer.poll(Duration.ofMillis(50));
                }
            }

            assertThat(app.script.calls).containsExactly("running");
            assertThat(kafka.position(new TopicPartition(app.name, 0))).isOne();
        }
    }
}
