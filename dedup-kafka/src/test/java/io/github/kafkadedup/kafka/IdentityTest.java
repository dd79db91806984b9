package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.Listeners.JsonConverter;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.support.serializer.JacksonJsonDeserializer;
import tools.jackson.databind.json.JsonMapper;

/** Whether two records are one operation depends on what their producer sent, not on the class that reads them. */
class IdentityTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    static void deleteRecordsSoFar(App app) {
        Map<TopicPartition, RecordsToDelete> all = new HashMap<>();
        app.topics
                .endOffsets(app.name)
                .forEach((partition, end) -> all.put(partition, RecordsToDelete.beforeOffset(end)));
        Assertions.assertDoesNotThrow(
                () -> app.topics.admin().deleteRecords(all).all().get());
    }

    public interface Event {}

    public record Paid(long orderId, int cents) implements Event {}

    public record Refunded(long orderId, int cents) implements Event {}

    static class Events extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderId")
        public void on(Event event) throws Exception {
            script.book(event.getClass().getSimpleName());
        }
    }

    static class EventsAsText extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderId")
        public void on(ConsumerRecord<String, String> record) throws Exception {
            script.book(App.header(record, "__TypeId__").replaceAll(".*\\$", ""));
        }
    }

    /** Picks the class by a header that nobody else knows. */
    public static class ByOwnHeader implements Deserializer<Event> {
        @Override
        public Event deserialize(String topic, byte[] data) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Event deserialize(String topic, Headers headers, byte[] data) {
            boolean paid = new String(headers.lastHeader("kind").value(), UTF_8).endsWith("Paid");
            return paid
                    ? JsonMapper.shared().readValue(data, Paid.class)
                    : JsonMapper.shared().readValue(data, Refunded.class);
        }
    }

    private void sendEvents(String header, Class<?>... types) {
        app.send(Stream.of(types)
                .map(type -> app.record("k", "{\"orderId\":1,\"cents\":5}", header, type.getName()))
                .toList());
    }

    @ParameterizedTest
    @ValueSource(strings = {"Spring's deserializer", "text", "an own deserializer"})
    void aRefundWithThePaymentsJsonIsAConflict(String readAs) {
        boolean own = readAs.equals("an own deserializer");
        sendEvents(own ? "kind" : "__TypeId__", Paid.class, Paid.class, Refunded.class);
        if (!readAs.equals("text")) {
            app.with(
                            "spring.kafka.consumer.value-deserializer",
                            own ? ByOwnHeader.class : JacksonJsonDeserializer.class)
                    .with("spring.kafka.consumer.properties[spring.json.trusted.packages]", "*");
        }

        assertThat(app.start(readAs.equals("text") ? EventsAsText.class : Events.class)
                        .drained())
                .containsExactly("Paid");
        assertThat(app.reasons()).containsExactly(Reason.CONFLICT);
        assertThat(app.replayed()).containsExactly("Paid", "Refunded");
    }

    @Test
    void aRefundIsNoCorrectionOfAPaymentThatFailed() {
        app.script.fail("Paid", 5);
        sendEvents("__TypeId__", Paid.class, Refunded.class);

        assertThat(app.start(EventsAsText.class).drained()).isEmpty();
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.CONFLICT);
    }

    public record Before(long orderId, int cents, String sentAt) {}

    public record WithText(long orderId, int cents, String sentAt, String note) {}

    public static class WithDefault {
        public long orderId;
        public int cents;
        public String sentAt;
        public String currency = "EUR";
    }

    static class FirstRelease extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderId", ignore = "sentAt")
        public void on(Before order) throws Exception {
            script.book(order.orderId() + ":" + order.cents());
        }
    }

    static class GainsANullField extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderId", ignore = "sentAt")
        public void on(WithText order) throws Exception {
            script.book(order.orderId() + ":" + order.cents());
        }
    }

    static class GainsADefault extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderId", ignore = "sentAt")
        public void on(WithDefault order) throws Exception {
            script.book(order.orderId + ":" + order.cents);
        }
    }

    private void sendOrder(int id, int cents) {
        String once = UUID.randomUUID().toString();
        app.send(List.of(app.record(
                null,
                "{\"orderId\":%d,\"cents\":%d,\"sentAt\":\"%s\"}".formatted(id, cents, once),
                "messageId",
                once,
                "sent-by",
                once)));
    }

    @ParameterizedTest
    @CsvSource({"false,false,2", "false,true,2", "true,false,2", "true,true,1 2"})
    void afterTheClassHasGainedAFieldAnotherAmountIsStillAConflict(
            boolean withDefault, boolean firstIsGone, String parked) {
        sendOrder(1, 5);
        sendOrder(2, 5);
        app.start(FirstRelease.class, JsonConverter.class).drained();
        app.stop();
        app.operator().importKeys(app.name, List.of(List.of(3)));
        if (firstIsGone) {
            deleteRecordsSoFar(app);
        }
        sendOrder(1, 5);
        sendOrder(2, 6);
        sendOrder(3, 7);

        app.start(withDefault ? GainsADefault.class : GainsANullField.class, JsonConverter.class);

        assertThat(app.drained()).containsExactly("1:5", "2:5");
        assertThat(app.openCases())
                .allMatch(each -> each.reason() == Reason.CONFLICT)
                .extracting(each -> each.key().label())
                .containsExactly(parked.split(" ", -1));
    }

    public static class Stamped {
        public long orderId;
        public int cents;

        @SuppressWarnings("UnusedVariable")
        private final Instant receivedAt = Instant.now();
    }

    static class Stamping extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderId")
        public void on(Stamped order) throws Exception {
            script.book(order.orderId + ":" + order.cents);
        }
    }

    @Test
    void equalRecordsAreDuplicatesWhateverTheirClassAdds() {
        String order = "{\"orderId\":1,\"cents\":5}";
        app.send(List.of(
                app.record("k", order, "messageId", "a"),
                app.record("k", order, "messageId", "a"),
                app.record("k", "{\"cents\":5, \"orderId\":1}", "messageId", "b", "traceparent", "t"),
                app.record("k", "{\"orderId\":1,\"cents\":6}")));

        assertThat(app.start(Stamping.class, JsonConverter.class).drained()).containsExactly("1:5");
        app.rewindAndStart(Stamping.class, JsonConverter.class);

        assertThat(app.drained()).containsExactly("1:5");
        assertThat(app.openCases())
                .singleElement()
                .matches(parked -> parked.position().contains("/0/3/"));
    }

    @Test
    void discardingAFailedRecordSettlesItsKeyWhateverItsClassAdds() {
        app.script.fail("1:5", 6);
        app.send("{\"orderId\":1,\"cents\":5}")
                .start(Stamping.class, JsonConverter.class)
                .drained();
        app.operator().decide(app.openCases().get(0), Decision.REPLAY, "tester", "");
        eventually(() -> assertThat(app.openCases()).singleElement().matches(parked -> parked.attempt() == 6));

        app.operator().decide(app.openCases().get(0), Decision.DISCARD, "tester", "");

        assertThat(app.send("{\"orderId\":1,\"cents\":5}").drained()).isEmpty();
        assertThat(app.openCases()).isEmpty();
    }

    private void sendAtFixedTime(String... values) {
        app.send(Stream.of(values)
                .map(value -> new ProducerRecord<byte[], byte[]>(
                        app.name, 0, 1_700_000_000_000L, null, value.getBytes(UTF_8)))
                .toList());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anotherRecordAtTheVeryPositionOfOneInTheOldTopicIsParked(boolean oldOneHasACase) {
        app.topics.create(app.name, 1, Map.of("retention.ms", "-1"));
        app.script.fail("B", oldOneHasACase ? 5 : 0);
        sendAtFixedTime("A", "B");
        List<String> before = app.start(Plain.class).drained();
        remakeTopic();
        sendAtFixedTime("A", "C");

        app.start(Plain.class);
        eventually(() -> assertThat(app.reasons()).contains(Reason.CONFLICT));
        app.drained();
        app.rewindAndStart(Plain.class);

        assertThat(app.drained()).isEqualTo(before);
        assertThat(app.reasons()).containsOnlyOnce(Reason.CONFLICT);
        assertThat(app.replayed()).containsExactlyInAnyOrder("A", "B", "C");
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Listeners.Batch.class, Listeners.Grouped.class})
    void aBareIdThatHasHadAConflictProvesNoDuplicate(Class<?> listener) {
        app.send(Stream.of("on", "on", "off", "on")
                .map(state -> app.record("lamp", state, "id", "lamp-1"))
                .toList());
        assertThat(app.start(listener).drained()).containsExactly("on");
        app.send(List.of(app.record("lamp", "on", "id", "lamp-1"))).drained();
        app.rewindAndStart(listener);

        assertThat(app.drained()).containsExactly("on");
        assertThat(app.openCases())
                .extracting(parked -> new String(app.original(parked).value(), UTF_8))
                .containsSubsequence("off", "on", "on");
    }

    @Test
    void anEntitysNextStateIsNoCorrectionOfOneThatFailed() {
        app.script.fail("on", 5);
        app.send(Stream.of("on", "off")
                .map(state -> app.record("lamp", state, "id", "lamp-1"))
                .toList());

        assertThat(app.start(Plain.class).drained()).isEmpty();
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.CONFLICT);
    }

    @Test
    void aTombstoneForAnotherKeyAtTheVeryPositionOfOneInTheOldTopicIsParked() {
        app.topics.create(app.name, 1, Map.of("retention.ms", "-1"));
        app.send(List.of(new ProducerRecord<byte[], byte[]>(app.name, 0, 1L, new byte[] {'b'}, null)))
                .start(Plain.class)
                .drained();
        remakeTopic();

        app.send(List.of(new ProducerRecord<byte[], byte[]>(app.name, 0, 1L, new byte[] {'c'}, null)))
                .start(Plain.class);

        eventually(() -> assertThat(app.reasons()).containsExactly(Reason.CONFLICT));
    }

    private void remakeTopic() {
        app.stop();
        app.topics.delete(app.name);
        eventually(() -> assertThat(app.topics.exists(app.name)).isFalse());
        app.topics.create(app.name, 1, Map.of("retention.ms", "-1"));
    }

    @Test
    void aRealMessageIdStillProvesADuplicateAfterAConflict() {
        app.send(Stream.of("a", "b", "a")
                .map(value -> app.record("k", value, "messageId", "1"))
                .toList());

        assertThat(app.start(Plain.class).drained()).containsExactly("a");
        assertThat(app.reasons()).containsExactly(Reason.CONFLICT);
    }

    static class Lines extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = {"#messageId", "line"})
        public void on(String line) throws Exception {
            script.book(line);
        }
    }

    @Test
    void outputsThatShareTheirInputsIdAllRunUnderTheKeyThatTheRecipeGives() throws IOException {
        List<ProducerRecord<byte[], byte[]>> outputs = IntStream.range(0, 5)
                .mapToObj(line -> app.record(
                        "order", "{\"line\":%d,\"sku\":\"%d\"}".formatted(line, line / 2), "messageId", "input"))
                .toList();

        assertThat(app.send(outputs).send(outputs).start(Lines.class).drained()).hasSize(5);
        assertThat(app.openCases()).isEmpty();
        assertThat(Files.readString(Path.of("../docs/recipes.md")))
                .contains("flatMapValues", "businessKey = {\"#messageId\", \"line\"}", "snapshot");
    }

    static class ByField extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "id")
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class IdInField extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, messageId = "id")
        public void on(byte[] value) throws Exception {
            script.book(new String(value, UTF_8));
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, ByField.class, IdInField.class})
    void aByteOrderMarkHidesNoKey(Class<?> listener) {
        String event = "{\"specversion\":\"1.0\",\"id\":\"1\",\"source\":\"shop\"}";
        app.with(
                "spring.kafka.consumer.value-deserializer",
                listener == IdInField.class ? ByteArrayDeserializer.class : StringDeserializer.class);
        app.send(Stream.of("\uFEFF" + event, "\uFEFF" + event, event)
                .map(value -> app.record(null, value))
                .toList());

        assertThat(app.start(listener).drained()).hasSize(1);
        assertThat(app.openCases()).isEmpty();
    }

    @Test
    void aScopeBelongsToTheApplicationThatFirstUsedIt() {
        app.with("spring.application.name", "billing")
                .send("a")
                .start(Plain.class)
                .drained();
        app.stop();

        assertThatThrownBy(() -> app.with("spring.application.name", "loyalty").start(Plain.class))
                .hasStackTraceContaining("belongs to the application 'billing', and this one is 'loyalty'")
                .hasStackTraceContaining(app.name + ".shared=true");

        app.with("dedup.scopes." + app.name + ".shared", true).send("a", "b").start(Plain.class);
        assertThat(app.drained()).containsExactly("a", "b");
        app.stop();
        app.properties.remove("dedup.scopes." + app.name + ".shared");
        assertThat(app.with("spring.application.name", "billing")
                        .send("c")
                        .start(Plain.class)
                        .drained())
                .endsWith("c");
    }
}
