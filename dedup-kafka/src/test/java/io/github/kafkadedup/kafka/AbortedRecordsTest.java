package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.test.Servers;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;

class AbortedRecordsTest {
    @AutoClose
    private final App app = new App().withShortWaits().partitions(1);

    @AutoClose
    private final KafkaProducer<byte[], byte[]> producer = new KafkaProducer<>(
            Map.of("bootstrap.servers", Servers.kafka(), "transactional.id", app.name),
            new ByteArraySerializer(),
            new ByteArraySerializer());

    @BeforeEach
    void beginATransaction() throws Exception {
        producer.initTransactions();
        producer.beginTransaction();
        producer.send(app.record("k", "aborted", "messageId", "1")).get();
    }

    private void abortAndRetry() throws Exception {
        producer.abortTransaction();
        producer.beginTransaction();
        producer.send(app.record("k", "committed", "messageId", "1")).get();
        producer.commitTransaction();
        app.send("last");
    }

    @SuppressWarnings("removal") // What applications written for Boot 3.5 call.
    static class FactoryFromBootsProperties {
        @Bean
        ConsumerFactory<Object, Object> consumers(org.springframework.boot.kafka.autoconfigure.KafkaProperties boot) {
            return new DefaultKafkaConsumerFactory<>(boot.buildConsumerProperties());
        }
    }

    @SuppressWarnings("removal") // What applications written for Boot 3.5 call.
    static class FactoryThatChooses {
        @Bean
        ConsumerFactory<Object, Object> consumers(org.springframework.boot.kafka.autoconfigure.KafkaProperties boot) {
            Map<String, Object> settings = boot.buildConsumerProperties();
            settings.put("isolation.level", "read_uncommitted");
            return new DefaultKafkaConsumerFactory<>(settings);
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Object.class, FactoryFromBootsProperties.class})
    void aListenerReadsCommittedRecords(Class<?> configuration) throws Exception {
        abortAndRetry();

        assertThat(app.start(Plain.class, configuration).drained()).containsExactly("committed", "last");
        assertThat(app.openCases()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"spring.kafka.consumer.isolation-level", "spring.kafka.properties[isolation.level]", "factory"})
    void anApplicationsOwnChoiceStands(String where) throws Exception {
        abortAndRetry();

        app.with(where, "read_uncommitted")
                .start(Plain.class, where.equals("factory") ? FactoryThatChooses.class : Object.class);

        assertThat(app.drained()).containsExactly("aborted", "last");
    }

    @Test
    void aPlainConsumerWaitsForAnOpenTransactionAndPassesOverAnAbortedOne() throws Exception {
        Map<String, Object> settings = Map.of(
                "bootstrap.servers",
                Servers.kafka(),
                "group.id",
                app.name,
                "auto.offset.reset",
                "earliest",
                "enable.auto.commit",
                false,
                "fetch.max.wait.ms",
                50,
                "key.deserializer",
                StringDeserializer.class,
                "value.deserializer",
                StringDeserializer.class);
        io.github.kafkadedup.core.Schema.create(app.dataSource);
        List<String> ran = new CopyOnWriteArrayList<>();
        try (var kafka = new KafkaConsumer<String, String>(settings);
                var consumer = DeduplicatedConsumer.around(kafka, settings)
                        .scope(app.name, TRANSACTIONAL)
                        .build(app.dataSource, (record, connection) -> ran.add(record.value()))) {
            kafka.subscribe(List.of(app.name));
            eventually(() -> {
                ConsumerRecords<String, String> records = kafka.poll(Duration.ofMillis(50));
                consumer.process(records);
                assertThat(records.count()).isPositive();
            });
            assertThat(ran).isEmpty();

            abortAndRetry();

            eventually(() -> {
                consumer.poll(Duration.ofMillis(50));
                assertThat(app.topics.lag(app.name, app.name)).isZero();
            });
        }
        assertThat(ran).containsExactly("committed", "last");
        assertThat(app.openCases()).isEmpty();
    }
}
