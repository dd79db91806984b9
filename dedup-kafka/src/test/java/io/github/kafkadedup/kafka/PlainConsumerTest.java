package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.core.Verdict;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PlainConsumerTest {
    @AutoClose
    private final App app = new App().withShortWaits().partitions(1);

    private final Map<String, Object> settings = new HashMap<>(app.consumerSettings());

    @BeforeEach
    void refuseSomeValues() {
        settings.put("value.deserializer", FailuresTest.Picky.class);
    }

    static void book(Connection connection, String entry) throws SQLException {
        try (connection;
                PreparedStatement insert = connection.prepareStatement("INSERT INTO ledger (entry) VALUES (?)")) {
            insert.setString(1, entry);
            insert.execute();
        }
    }

    private void pollUntil(DeduplicatedConsumer<?, ?> consumer, Runnable assertions) {
        eventually(() -> {
            consumer.poll(Duration.ofMillis(50));
            assertions.run();
        });
    }

    private Deduplicator deduplicator() {
        DedupSettings quick = new DedupSettings();
        quick.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.ALWAYS);
        quick.getRetry().setBackOff(Duration.ofMillis(10));
        quick.setReconcileAfter(Duration.ZERO);
        return Deduplicator.builder(app.dataSource).settings(quick).build();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void itSkipsDefersParksHoldsReplaysAndCommits(boolean groupCommit) {
        AtomicBoolean broken = new AtomicBoolean(true);
        AtomicInteger outages = new AtomicInteger(6);
        app.send("a", "a", "deferred", "?")
                .sendWithKey("k", "commits by itself", "held")
                .send("b");

        try (var kafka = new KafkaConsumer<String, String>(settings);
                var dedup = deduplicator();
                var consumer = DeduplicatedConsumer.around(kafka, settings)
                        .scope(app.name, TRANSACTIONAL)
                        .groupCommit(groupCommit)
                        .build(dedup, (record, connection) -> {
                            book(connection, record.value());
                            if (record.value().equals("deferred") && outages.decrementAndGet() >= 0) {
                                throw new SQLException("connection lost", "08006");
                            }
                            if (record.value().equals("commits by itself") && broken.get()) {
                                connection.commit();
                            }
                        })) {
            kafka.subscribe(List.of(app.name));

            pollUntil(consumer, () -> assertThat(app.committed()).isEqualTo(7));
            assertThat(app.ledger()).containsExactly("a", "deferred", "b");
            assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.FAILED, Reason.HELD);
            broken.set(false);
            FailuresTest.Picky.MENDED.add(app.name);
            assertThat(app.replayed()).hasSize(6).containsSubsequence("commits by itself", "held");
        }
    }

    @Test
    void itsReconcilerWritesOnTheConnectionThatClosesTheCase() {
        app.send("{\"order\":1}");

        try (var kafka = new KafkaConsumer<String, String>(settings);
                var dedup = deduplicator();
                var consumer = DeduplicatedConsumer.around(kafka, settings)
                        .scope(app.name, EXTERNAL)
                        .businessKey("order")
                        .reconciler((record, connection) -> {
                            book(connection, "found");
                            return Verdict.happened();
                        })
                        .build(dedup, (record, connection) -> {
                            throw new SocketTimeoutException();
                        })) {
            kafka.subscribe(List.of(app.name));

            pollUntil(consumer, () -> assertThat(app.ledger()).containsExactly("found"));
        }
    }

    @Test
    void theClientsDefaultOfCommittingByItselfIsRefused() {
        Schema.create(app.dataSource);
        settings.remove("enable.auto.commit");

        try (var kafka = new KafkaConsumer<String, String>(settings)) {
            assertThatThrownBy(() -> DeduplicatedConsumer.around(kafka, settings)
                            .scope("s", TRANSACTIONAL)
                            .build(app.dataSource, (record, connection) -> {}))
                    .hasMessageContaining("enable.auto.commit=false");
        }
    }
}
