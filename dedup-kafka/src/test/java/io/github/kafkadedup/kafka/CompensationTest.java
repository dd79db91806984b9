package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.kafka.Listeners.External;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.KafkaBroker;
import java.io.IOException;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.kafka.annotation.KafkaListener;

@ParameterizedClass
@EnumSource(names = {"POSTGRESQL", "MARIADB"})
class CompensationTest {
    private final DatabaseKind kind;

    @AutoClose
    private final App app;

    private final String compensation;

    CompensationTest(DatabaseKind kind) {
        this.kind = kind;
        app = new App(kind).withShortWaits().with("dedup.retry.tries", 1);
        compensation = app.name + ".compensation";
        app.script.fail("bad", 1000);
    }

    private static HealthReport health(App app) {
        return HealthReport.of(app.context.getBean(Deduplicator.class));
    }

    @Test
    void aCaseGoesOutWithItsOriginalBytesAndAFixedSetOfHeaders() {
        app.send(List.of(
                app.record("k", "bad", "messageId", "1", "trace", "x", "trace", "y", "dedup-case", "forged"),
                app.record("k", "held")));

        ConsumerRecord<byte[], byte[]> published =
                app.start(Plain.class).awaitRecords(compensation, 1).get(0);

        Case parked = app.openCases().get(0);
        assertThat(List.of(published.key(), published.value()))
                .extracting(bytes -> new String(bytes, UTF_8))
                .containsExactly("k", "bad");
        assertThat(published.headers())
                .extracting(header -> header.key() + "=" + new String(header.value(), UTF_8))
                .containsExactly(
                        "messageId=1",
                        "trace=x",
                        "trace=y",
                        "dedup-case=" + parked.id(),
                        "dedup-scope=" + app.name,
                        "dedup-position=" + parked.position(),
                        "dedup-reason=FAILED",
                        "dedup-key=" + parked.key().hash(),
                        "dedup-attempt=1",
                        "dedup-error=java.io.IOException",
                        "dedup-payload=original");
        assertThat(app.topics.read(app.name)).hasSize(2);
    }

    @Test
    void withoutPublishPayloadNothingOfTheRecordGoesOut() {
        app.with("dedup.scopes." + app.name + ".publish-payload", false)
                .sendWithKey("k", "bad")
                .start(Plain.class);

        ConsumerRecord<byte[], byte[]> published =
                app.awaitRecords(compensation, 1).get(0);

        assertThat(Arrays.asList(published.key(), published.value())).containsOnlyNulls();
        assertThat(published.headers()).allMatch(header -> header.key().startsWith("dedup-"));
        assertThat(App.header(published, "dedup-error")).isEqualTo("java.io.IOException");
    }

    @Test
    void aCaseThatCouldNotBePublishedBeforeTheProcessEndedGoesOutAfterItsTopicIsMadeAgain() {
        // A compacted topic refuses records without a key.
        app.topics.create(compensation, 1, Map.of("cleanup.policy", "compact"));
        app.sendWithKey(null, "bad").start(Plain.class);
        eventually(() -> assertThat(health(app).status()).isEqualTo("DEGRADED"));
        assertThat(health(app).details().toString()).contains("unpublishedCases=1", "Cannot write to " + compensation);
        app.stop();
        app.topics.delete(compensation);

        app.start(Plain.class);

        assertThat(app.awaitRecords(compensation, 1).get(0).value())
                .asString(UTF_8)
                .isEqualTo("bad");
        eventually(() -> assertThat(health(app).details().toString()).contains("unpublishedCases=0"));
    }

    @Test
    void aCaseGoesOutWhenTheBrokerIsBack() {
        try (KafkaBroker broker = KafkaBroker.start();
                Topics topics = new Topics(broker.bootstrapServers());
                App own = new App(kind, broker.bootstrapServers(), topics).withShortWaits()) {
            own.faults.intercept(statement -> {
                if (statement.updates("dedup_case") && statement.filtersBy("publish_ms")) {
                    throw new SQLException("The relay waits until the broker is down");
                }
                return statement.proceed();
            });
            own.script.fail("doubtful", 1);
            own.send("doubtful").start(External.class).drained();

            broker.crash();
            own.faults.heal();
            eventually(() -> assertThat(health(own).status()).isEqualTo("DEGRADED"));
            broker.restart();

            eventually(() -> assertThat(health(own).status()).isEqualTo("UP"));
            assertThat(App.header(
                            own.awaitRecords(own.name + ".compensation", 1).get(0), "dedup-reason"))
                    .isEqualTo("UNKNOWN");
        }
    }

    static class Large extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(byte[] value) throws Exception {
            script.book("bad");
            script.book(Arrays.hashCode(value));
        }
    }

    @Test
    void aRecordAHundredBytesUnderTheSizeLimitIsParkedWholeAndReplayable() {
        byte[] value = new byte[1_048_588 - 100];
        new Random(1).nextBytes(value);
        app.with("spring.kafka.consumer.value-deserializer", ByteArrayDeserializer.class)
                .send(List.of(new ProducerRecord<>(app.name, value)))
                .start(Large.class);

        assertThat(App.header(app.awaitRecords(compensation, 1).get(0), "dedup-payload"))
                .isEqualTo("too-large");
        app.script.heal();
        assertThat(app.replayed()).endsWith(String.valueOf(Arrays.hashCode(value)));
    }

    @Test
    void aCaseReplayedAndParkedFiftyTimesStaysOneCaseWithTheSameHeaders() {
        app.send("bad").start(Plain.class).awaitRecords(compensation, 1);
        // The worker stays busy between the replays instead of waiting for its next scan.
        Operator operator = app.operator();
        app.faults.intercept(statement -> {
            if (statement.reads("dedup_case") && statement.filtersBy("due_ms") && app.script.count("bad") <= 50) {
                operator.decide(operator.get(1).orElseThrow(), Decision.REPLAY, "tester", "");
            }
            return statement.proceed();
        });

        eventually(() -> assertThat(app.topics.read(compensation))
                .anyMatch(record -> App.header(record, "dedup-attempt").equals("51")));

        assertThat(app.topics.read(compensation))
                .allMatch(record -> record.headers().toArray().length == 9);
        assertThat(app.openCases()).singleElement().matches(parked -> parked.due() == null);
        assertThat(app.script.count("bad")).isEqualTo(51);
    }

    @Test
    void aRecordThatItsTopicHasLostIsKeptFromWhatIsInHand() {
        app.script.on("gone", call -> {
            if (call == 1) {
                app.topics
                        .admin()
                        .deleteRecords(Map.of(new TopicPartition(app.name, 0), RecordsToDelete.beforeOffset(1)))
                        .all()
                        .get();
                throw new IOException();
            }
        });
        app.send("gone").start(External.class).drained();

        Case parked = app.openCases().get(0);
        assertThat(parked.kept()).isEqualTo(Original.Kept.IN_HAND);
        app.operator().decide(parked, Decision.DID_NOT_HAPPEN, "tester", "");
        assertThat(app.settled()).containsExactly("gone");
    }
}
