package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.Listeners.JsonConverter;
import io.github.kafkadedup.kafka.Listeners.Order;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Topics;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.messaging.Message;
import tools.jackson.databind.json.JsonMapper;

class KeysTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    @Test
    void recordsWithoutIdsNeverShareAKeyAndSurviveARewind() {
        app.send(List.of(app.record("k", "same"), app.record("k", "same"), app.record("k", "same", "messageId", "")))
                .start(Plain.class);
        assertThat(app.drained()).hasSize(3);

        app.rewindAndStart(Plain.class);

        assertThat(app.drained()).hasSize(3);
    }

    @Test
    void identicalBytesWithOtherIdsRunAndOneIdWithOtherContentIsParked() {
        app.send(List.of(
                        app.record("k", "a", "messageId", "1"),
                        app.record("k", "a", "messageId", "2"),
                        app.record("k", "a", "MESSAGEID", "\"1\""),
                        app.record("k", "b", "messageId", "1"),
                        app.record("other", "a", "messageId", "1")))
                .start(Plain.class);

        assertThat(app.drained()).containsExactly("a", "a");
        assertThat(app.reasons()).containsExactly(Reason.CONFLICT, Reason.CONFLICT);
        assertThat(app.replayed()).containsExactlyInAnyOrder("a", "a", "b", "a");
    }

    @Test
    void requireIdParksARecordWithoutOne() {
        app.with("dedup.scopes." + app.name + ".require-id", true)
                .send(List.of(app.record(null, "a")))
                .send("b")
                .start(Plain.class);

        assertThat(app.drained()).containsExactly("b");
        assertThat(app.reasons()).containsExactly(Reason.NO_KEY);
    }

    static class Orders extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = {"shop", "orderId"},
                ignore = "sentAt")
        public void on(Order order) throws Exception {
            script.book(order.shop() + order.orderId());
        }
    }

    static class OrdersAsText extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = {"shop", "orderId"},
                ignore = "sentAt")
        public void on(byte[] order) throws Exception {
            Order read = JsonMapper.shared().readValue(order, Order.class);
            script.book(read.shop() + read.orderId());
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Orders.class, OrdersAsText.class})
    void aBusinessKeyDecidesWhicheverMessageCarriesIt(Class<?> listener) {
        app.send(
                "{\"shop\":\"a\",\"orderId\":11,\"cents\":5,\"sentAt\":\"1\"}",
                "{\"sentAt\":\"2\", \"cents\":5, \"orderId\":11, \"shop\":\"a\"}",
                "{\"shop\":\"a1\",\"orderId\":1,\"cents\":5}",
                "{\"shop\":\"a\",\"orderId\":11,\"cents\":6}",
                "{\"shop\":\"a\",\"cents\":5}",
                "{\"shop\":\" \",\"orderId\":12,\"cents\":5}");
        app.with(
                "spring.kafka.consumer.value-deserializer",
                listener == Orders.class ? StringDeserializer.class : ByteArrayDeserializer.class);
        app.start(
                listener == Orders.class ? new Class<?>[] {listener, JsonConverter.class} : new Class<?>[] {listener});

        assertThat(app.drained()).containsExactly("a11", "a11");
        assertThat(app.openCases())
                .extracting(parked -> parked.reason() + " " + parked.key().label())
                .containsExactly("CONFLICT a | 11", "NO_KEY No value for orderId", "NO_KEY No value for shop");
    }

    static class TwoScopes extends Scripted {
        @KafkaListener(topics = "${topic}", groupId = "${topic}-other")
        @Deduplicated(scope = "${topic}.slow", effects = TRANSACTIONAL)
        public void slow(String value) throws Exception {
            script.book("slow " + value);
        }

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}.quick", effects = TRANSACTIONAL)
        public void quick(String value) throws Exception {
            eventually(() -> assertThat(script.calls).contains("slow " + value));
            script.book("quick " + value);
        }
    }

    @Test
    void twoScopesBothRunOneEventAndNeitherWaits() {
        app.script.on(
                "slow a", call -> eventually(() -> assertThat(app.ledger()).contains("quick a")));

        app.send("a").start(TwoScopes.class);

        eventually(() -> assertThat(app.ledger()).containsExactlyInAnyOrder("slow a", "quick a"));
    }

    static class Renamed extends Scripted {
        @KafkaListener(topics = "${topic}", groupId = "${topic}-renamed")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, ignore = "anotherWayToFingerprint")
        public void anotherName(String value) throws Exception {
            script.book(value);
        }
    }

    static class Messages extends Scripted {
        @KafkaListener(topics = {"${topic}", "${topic}-b"})
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderId")
        public void on(Message<Order> message) throws Exception {
            script.book(message.getPayload().orderId());
        }
    }

    @Test
    void aMessageOnEitherOfTwoNamedTopicsIsKeyedByItsPayload() {
        app.topics.create(app.name + "-b", 1);
        app.topics.send(Topics.record(app.name + "-b", null, "{\"orderId\":2,\"cents\":1}"));

        app.send("{\"orderId\":1,\"cents\":1}", "{\"cents\":1,\"orderId\":1}")
                .start(Messages.class, JsonConverter.class);

        eventually(() -> assertThat(app.drained()).containsExactlyInAnyOrder("1", "2"));
    }

    @Test
    void renamingTheClassTheMethodAndTheGroupForgetsNothing() {
        app.send("a")
                .send(List.of(app.record(null, "no id")))
                .start(Plain.class)
                .drained();
        app.stop();

        app.send("b").start(Renamed.class);

        eventually(() ->
                assertThat(app.topics.lag(app.name + "-renamed", app.name)).isZero());
        assertThat(app.ledger()).containsExactly("a", "no id", "b");
    }

    @Test
    void recordsAtTheSameOffsetsOfARecreatedTopicRun() {
        app.send(List.of(app.record(null, "same"))).start(Plain.class).drained();
        app.stop();
        app.topics.delete(app.name);
        eventually(() -> assertThat(app.topics.exists(app.name)).isFalse());

        app.send(List.of(app.record(null, "same"))).start(Plain.class);

        eventually(() -> assertThat(app.ledger()).containsExactly("same", "same"));
    }

    static class Changelog extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = {"#key", "#record.offset()"})
        public void on(ConsumerRecord<String, String> record) throws Exception {
            script.book("<" + record.value() + ">");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void putsAndDeletesAllArriveAndNullStaysDistinctFromEmptyThroughAReplay(DatabaseKind kind) {
        try (App on = new App(kind).withShortWaits()) {
            on.script.fail("<put>", 5);
            on.send(Stream.of("put", null, "", null)
                            .map(value -> on.record("k", value))
                            .toList())
                    .start(Changelog.class);

            assertThat(on.drained()).isEmpty();
            assertThat(on.reasons()).containsExactly(Reason.FAILED, Reason.HELD, Reason.HELD, Reason.HELD);
            assertThat(on.replayed()).containsExactly("<put>", "<null>", "<>", "<null>");
        }
    }

    static class SeveralTopics extends Scripted {
        @KafkaListener(topicPattern = "${topic}(-b)?")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void oneIdOnTwoTopicsIsAConflictUnlessTheScopeIsAcrossTopics(boolean across) {
        String second = app.name + "-b";
        app.topics.create(second, 1);
        app.topics.send(Topics.record(second, "a", "a", "messageId", "a"));

        app.with("dedup.scopes." + app.name + ".across-topics", across)
                .send("a")
                .start(SeveralTopics.class);

        eventually(() -> assertThat(app.topics.lag(app.name, second)).isZero());
        assertThat(app.drained()).containsExactly("a");
        assertThat(app.replayed()).hasSize(across ? 1 : 2);
    }

    @ParameterizedTest
    @CsvSource({
        "retention.ms,864000000,P18D",
        "retention.ms,1000,P8DT1S",
        "retention.ms,-1,",
        "cleanup.policy,compact,",
        "segment.ms,1,P8DT0.001S"
    })
    void autoRetentionFollowsTheTopic(String setting, String value, Duration expected) {
        app.topics.create(app.name, 1, Map.of(setting, value));

        app.start(Plain.class);

        app.awaitFirstPurge();
        assertThat(app.operator().scope(app.name).retention()).isEqualTo(expected);
    }
}
