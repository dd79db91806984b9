package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Order;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.Assertions;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.json.JsonMapper;

/** Orders in other forms than a small bean. Public for Kafka, which makes the readers. */
public final class Payloads {
    private static final Schema AVRO = SchemaBuilder.record("Order")
            .fields()
            .requiredLong("id")
            .requiredString("customer")
            .requiredInt("cents")
            .requiredString("currency")
            .requiredString("sku")
            .requiredString("placedAt")
            .requiredString("note")
            .endRecord();

    private Payloads() {}

    /** An order with many lines, of about 70 bytes each. */
    public record Basket(Order order, List<Line> lines) {
        static Basket of(Order order, int bytes) {
            return new Basket(
                    order,
                    IntStream.range(0, bytes / 70)
                            .mapToObj(n -> new Line(
                                    "sku-" + (order.id() + n),
                                    n % 7,
                                    BigDecimal.valueOf(199 + n, 2),
                                    "the article's name"))
                            .toList());
        }
    }

    public record Line(String sku, int count, BigDecimal price, String name) {}

    static Order order(Object payload) {
        return payload instanceof GenericRecord avro
                ? new Order(
                        (Long) avro.get("id"),
                        avro.get("customer").toString(),
                        (Integer) avro.get("cents"),
                        "",
                        "",
                        "",
                        "")
                : ((Basket) payload).order();
    }

    static ProducerRecord<byte[], byte[]> basket(String topic, int id, int bytes) {
        return withValue(topic, id, order -> JsonMapper.shared().writeValueAsBytes(Basket.of(order, bytes)));
    }

    static ProducerRecord<byte[], byte[]> avro(String topic, int id) {
        return withValue(topic, id, order -> {
            GenericRecord record = new GenericData.Record(AVRO);
            List<Object> values = List.of(
                    order.id(),
                    order.customer(),
                    order.cents(),
                    order.currency(),
                    order.sku(),
                    order.placedAt(),
                    order.note());
            IntStream.range(0, values.size()).forEach(field -> record.put(field, values.get(field)));
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            BinaryEncoder encoder = EncoderFactory.get().directBinaryEncoder(bytes, null);
            Assertions.assertDoesNotThrow(() -> new GenericDatumWriter<>(AVRO).write(record, encoder));
            return bytes.toByteArray();
        });
    }

    private static ProducerRecord<byte[], byte[]> withValue(String topic, int id, Function<Order, byte[]> value) {
        ProducerRecord<byte[], byte[]> small = Order.record(topic, id, 5000);
        return new ProducerRecord<>(
                topic,
                null,
                small.key(),
                value.apply(new Order.Reader().deserialize(topic, small.value())),
                small.headers());
    }

    public static final class BasketReader implements Deserializer<Basket> {
        private static final ObjectReader JSON = JsonMapper.shared().readerFor(Basket.class);

        @Override
        public Basket deserialize(String topic, byte[] data) {
            return JSON.readValue(data);
        }
    }

    public static final class AvroReader implements Deserializer<GenericRecord> {
        private final GenericDatumReader<GenericRecord> reader = new GenericDatumReader<>(AVRO);

        @Override
        public GenericRecord deserialize(String topic, byte[] data) {
            try {
                return reader.read(null, DecoderFactory.get().binaryDecoder(data, null));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
