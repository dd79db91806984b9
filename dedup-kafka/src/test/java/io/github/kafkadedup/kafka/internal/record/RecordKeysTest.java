package io.github.kafkadedup.kafka.internal.record;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.cloudevents.CloudEvent;
import io.cloudevents.core.builder.CloudEventBuilder;
import io.cloudevents.jackson.JsonFormat;
import io.cloudevents.kafka.KafkaMessageFactory;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.test.Topics;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;
import org.junit.jupiter.api.Test;

class RecordKeysTest {
    private static RecordKeys keys(String messageId, String... businessKey) {
        return new RecordKeys(
                "s",
                new RecordKeys.Spec("", messageId, List.of(businessKey), List.of(), true),
                List.of(),
                new DedupSettings.PerScope(),
                position -> false);
    }

    private static Operation operation(RecordKeys keys, Object value, Headers headers) {
        ConsumerRecord<Object, Object> record = new ConsumerRecord<>(
                "t", 0, 7, 99, TimestampType.CREATE_TIME, 0, 0, "k", value, headers, Optional.empty());
        return keys.operation(record, Positions.of(record), value, () -> Original.NONE);
    }

    private static Headers headers(String... namesAndValues) {
        return Topics.record("t", null, null, namesAndValues).headers();
    }

    private static Key idKey(Object... parts) {
        return Key.of("s", KeySource.MESSAGE_ID, List.of(parts));
    }

    @Test
    void headersCountInTheirOrderAndTheLastOfARepeatedOne() {
        List<String> all = new ArrayList<>(List.of(
                "messageId",
                "early",
                "MessageID",
                "1",
                "message-id",
                "2",
                "ce_id",
                "3",
                "ce_source",
                "/s",
                "axon-message-id",
                "4",
                "_watermill_message_uuid",
                "5",
                "id",
                "6"));
        List<String> labels = new ArrayList<>();
        for (int remove : new int[] {4, 2, 2, 4, 2, 2, 0}) {
            labels.add(operation(keys(""), "v", headers(all.toArray(String[]::new)))
                    .key()
                    .label());
            all.subList(0, remove).clear();
        }

        assertThat(labels).containsExactly("1", "2", "3 | /s", "4", "5", "6", "t/0/7/99");
    }

    @Test
    void idsAreExactBytes() {
        assertThat(Stream.of("a", "A", "a ", " a", "\"a", "\"a\"x\"", "{\"payload\":\"a\"}")
                        .map(id -> operation(keys(""), "v", headers("id", id))
                                .key()
                                .hash()))
                .doesNotHaveDuplicates();
        assertThat(operation(keys(""), "v", new RecordHeaders().add("id", new byte[] {-1}))
                        .key())
                .isEqualTo(idKey((Object) new byte[] {-1}))
                .isNotEqualTo(idKey((Object) new byte[] {-2}));
        assertThat(operation(keys(""), "v", headers("messageId", "\"\"", "id", "a"))
                        .key())
                .isEqualTo(idKey("a"));
    }

    @Test
    void aCloudEventHasOneKeyInBothModesAndAsTheSdksObject() {
        CloudEvent event = CloudEventBuilder.v1()
                .withId("e-1")
                .withSource(URI.create("/shop"))
                .withType("paid")
                .withData("application/json", "{\"id\":\"inner\"}".getBytes(UTF_8))
                .build();
        ProducerRecord<Void, byte[]> binary =
                KafkaMessageFactory.createWriter("t").writeBinary(event);
        ProducerRecord<Void, byte[]> structured =
                KafkaMessageFactory.createWriter("t").writeStructured(event, new JsonFormat());

        assertThat(List.of(
                        operation(keys(""), binary.value(), binary.headers()).key(),
                        operation(keys(""), structured.value(), structured.headers())
                                .key(),
                        operation(keys(""), event, structured.headers()).key()))
                .containsOnly(idKey("e-1", "/shop"));
    }

    @Test
    void anOutboxIdIsTheSameUnderEachOfConnectsHeaderConverters() {
        String id = UUID.randomUUID().toString();
        List<HeaderConverter> converters = new ArrayList<>(List.of(new SimpleHeaderConverter()));
        for (boolean schemas : new boolean[] {false, true}) {
            JsonConverter json = new JsonConverter();
            json.configure(Map.of("converter.type", "header", "schemas.enable", schemas));
            converters.add(json);
        }
        List<byte[]> written = converters.stream()
                .map(converter ->
                        converter.fromConnectHeader("t", "id", org.apache.kafka.connect.data.Schema.STRING_SCHEMA, id))
                .toList();

        assertThat(written).extracting(bytes -> new String(bytes, UTF_8)).doesNotHaveDuplicates();
        assertThat(written)
                .extracting(bytes -> operation(keys(""), "v", new RecordHeaders().add("id", bytes))
                        .key())
                .containsOnly(idKey(id));
    }

    @Test
    void aFieldThatIsTheMessageIdIsLeftOutOfTheFingerprint() {
        RecordKeys byContent = keys("meta.id", "#fingerprint");

        assertThat(operation(byContent, "{\"meta\":{\"id\":1},\"n\":1}", headers())
                        .key())
                .isEqualTo(operation(byContent, "{\"meta\":{\"id\":2},\"n\":1}", headers())
                        .key())
                .isNotEqualTo(operation(byContent, "{\"meta\":{\"id\":1},\"n\":2}", headers())
                        .key());
    }

    @Test
    void expressionsSeeTheKeyTheRecordTheIdAndHeaders() {
        RecordKeys keys =
                keys("", "#key", "#record.topic()", "#messageId", "#header('tenant')", "lines[0].sku", "size");

        assertThat(operation(keys, "{\"lines\":[{\"sku\":7}],\"size\":\"XL\"}", headers("id", "m", "tenant", "acme"))
                        .key()
                        .label())
                .isEqualTo("k | t | m | acme | 7 | XL");
        assertThat(operation(keys, null, headers("id", "m")).key())
                .as("a tombstone")
                .isEqualTo(idKey("m"));
        assertThat(operation(keys, "not JSON", headers("id", "m", "tenant", "acme"))
                        .key()
                        .source())
                .isEqualTo(KeySource.NONE);
    }

    /** These are stored, and another spelling would refuse every user's next start. */
    @Test
    void keyDefinitionsKeepTheirWords() {
        assertThat(Stream.of(
                                keys(""),
                                keys("meta . id"),
                                keys("", "shop", "#header( 'x' )"),
                                keys("id", "#messageId", "#fingerprint"))
                        .map(RecordKeys::definition))
                .containsExactly(
                        "messageId from headers",
                        "messageId meta.id",
                        "businessKey [shop, #header('x')]",
                        "businessKey [#messageId, #fingerprint] with messageId id ignoring [id]");
    }
}
