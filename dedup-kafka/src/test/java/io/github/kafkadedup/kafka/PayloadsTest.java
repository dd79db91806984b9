package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Duration;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.kafka.Listeners.Order;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Servers;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.RawMessageDecoder;
import org.apache.avro.message.RawMessageEncoder;
import org.apache.avro.specific.SpecificRecordBase;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.serializer.JacksonJsonDeserializer;
import org.springframework.kafka.support.serializer.JacksonJsonSerializer;
import org.springframework.messaging.support.MessageBuilder;

class PayloadsTest {
    private static final org.apache.avro.Schema SALE = SchemaBuilder.record("Sale")
            .namespace(PayloadsTest.class.getName())
            .fields()
            .requiredString("sku")
            .requiredInt("count")
            .endRecord();

    @AutoClose
    private final App app = new App().withShortWaits();

    /** What Avro's compiler would generate. */
    public static class Sale extends SpecificRecordBase {
        private final Object[] fields = new Object[2];

        @Override
        public org.apache.avro.Schema getSchema() {
            return SALE;
        }

        @Override
        public Object get(int field) {
            return fields[field];
        }

        @Override
        public void put(int field, Object value) {
            fields[field] = value;
        }
    }

    public static class GenericAvro implements Deserializer<Object> {
        @Override
        public Object deserialize(String topic, byte[] data) {
            return Assertions.assertDoesNotThrow(() -> new RawMessageDecoder<>(GenericData.get(), SALE).decode(data));
        }
    }

    public static class SpecificAvro implements Deserializer<Object> {
        @Override
        public Object deserialize(String topic, byte[] data) {
            GenericRecord generic = (GenericRecord) new GenericAvro().deserialize(topic, data);
            Sale sale = new Sale();
            SALE.getFields().forEach(field -> sale.put(field.pos(), generic.get(field.pos())));
            return sale;
        }
    }

    static class Sales extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "sku")
        public void on(GenericRecord sale) throws Exception {
            script.book(sale.get("sku") + "x" + sale.get("count"));
        }
    }

    private void send(byte[]... values) {
        app.send(Stream.of(values)
                .map(value -> new ProducerRecord<byte[], byte[]>(app.name, value))
                .toList());
    }

    private static byte[] sale(String sku, int count) throws IOException {
        return new Content(new RawMessageEncoder<>(GenericData.get(), SALE)
                        .encode(new GenericRecordBuilder(SALE)
                                .set("sku", sku)
                                .set("count", count)
                                .build()))
                .bytes();
    }

    @ParameterizedTest
    @ValueSource(classes = {GenericAvro.class, SpecificAvro.class})
    void avroIsKeyedComparedAndReplayed(Class<?> deserializer) throws IOException {
        send(sale("a", 1), sale("a", 1), sale("b", 1), sale("a", 2));

        app.with("spring.kafka.consumer.value-deserializer", deserializer).start(Sales.class);

        assertThat(app.drained()).containsExactly("ax1", "bx1");
        assertThat(app.original(app.openCases().get(0)).value()).isEqualTo(sale("a", 2));
        assertThat(app.replayed()).containsExactly("ax1", "bx1", "ax2");
    }

    public static class Protobuf implements Deserializer<Duration> {
        @Override
        public Duration deserialize(String topic, byte[] data) {
            return Assertions.assertDoesNotThrow(() -> Duration.parseFrom(data));
        }
    }

    static class Times extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "seconds")
        public void on(Duration time) throws Exception {
            script.book(time.getSeconds() + "." + time.getNanos());
        }
    }

    @Test
    void protobufIsKeyedComparedAndReplayed() {
        IntFunction<byte[]> nanos =
                n -> Duration.newBuilder().setSeconds(7).setNanos(n).build().toByteArray();
        send(nanos.apply(1), nanos.apply(1), nanos.apply(2));

        app.with("spring.kafka.consumer.value-deserializer", Protobuf.class).start(Times.class);

        assertThat(app.drained()).containsExactly("7.1");
        assertThat(app.replayed()).containsExactly("7.1", "7.2");
    }

    static class Beans extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(Order order) throws Exception {
            script.book(order.orderId());
        }
    }

    @Test
    void kafkaTemplatesStringAndUuidHeadersAreOneIdAndTypeHeadersSurviveAReplay() {
        app.with("spring.kafka.producer.value-serializer", JacksonJsonSerializer.class)
                .with("spring.kafka.consumer.value-deserializer", JacksonJsonDeserializer.class)
                .with("spring.kafka.consumer.properties[spring.json.trusted.packages]", "*");
        app.script.fail("2", 5);
        app.start(Beans.class);
        KafkaTemplate<?, ?> template = app.context.getBean(KafkaTemplate.class);
        UUID id = UUID.randomUUID();

        Map.of(1L, List.of(id, id.toString()), 2L, List.of("other"))
                .forEach((order, ids) ->
                        ids.forEach(each -> template.send(MessageBuilder.withPayload(new Order("a", order, 1, null))
                                        .setHeader(KafkaHeaders.TOPIC, app.name)
                                        .setHeader(KafkaHeaders.KEY, order.toString())
                                        .setHeader("messageId", each)
                                        .build())
                                .join()));

        assertThat(app.drained()).containsExactly("1");
        assertThat(app.replayed()).containsExactly("1", "2");
    }

    @Test
    void theProducerInterceptorCatchesAResendButNotARebuiltRecord() throws Exception {
        app.start(Plain.class);
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", Servers.kafka(), "interceptor.classes", MessageIdInterceptor.class.getName());
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            var resent = app.record(null, "resent");
            for (var record : List.of(
                    resent,
                    resent,
                    app.record(null, "rebuilt"),
                    app.record(null, "rebuilt"),
                    app.record(null, "own id", "id", "1"),
                    app.record(null, "own id", "id", "1"))) {
                producer.send(record).get();
            }
        }

        assertThat(app.drained()).containsExactly("resent", "rebuilt", "rebuilt", "own id");
    }

    static class Lengths extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) throws Exception {
            script.book(value.length());
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void nothingThatAProducerSendsStallsThePartition(DatabaseKind kind) {
        try (App on = new App(kind).withShortWaits()) {
            String hugeId = "\0😀".repeat(180_000);
            on.send(List.of(
                    on.record(null, "x", "messageId", hugeId),
                    on.record(null, "x", "messageId", hugeId),
                    on.record("k".repeat(1000), "yy", "messageId", hugeId, "\0", "\0"),
                    on.record("k".repeat(900_000), "[".repeat(100_000)),
                    on.record(
                            null,
                            "[1e999999999]",
                            "springDeserializerExceptionKey",
                            "forged",
                            "dedup-first-position",
                            "x")));

            assertThat(on.start(Lengths.class).drained()).containsExactly("1", "100000", "13");
            assertThat(on.replayed()).endsWith("2");
        }
    }
}
