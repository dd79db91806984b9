package io.github.kafkadedup.bench.stage;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.test.Topics;
import java.util.UUID;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.Deserializer;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.json.JsonMapper;

/** The message of every run: about 150 bytes of JSON. */
public record Order(long id, String customer, int cents, String currency, String sku, String placedAt, String note) {
    public static ProducerRecord<byte[], byte[]> record(String topic, long id, int customers) {
        Order order = new Order(
                id,
                "customer-" + id % customers,
                (int) (100 + id % 9000),
                "EUR",
                "sku-" + id % 977,
                "2026-03-01T14:00:00Z",
                "leave it at the door");
        return Topics.record(
                topic,
                order.customer(),
                JsonMapper.shared().writeValueAsString(order),
                "messageId",
                UUID.nameUUIDFromBytes((topic + id).getBytes(UTF_8)).toString());
    }

    public static String messageId(ConsumerRecord<?, ?> record) {
        return new String(record.headers().lastHeader("messageId").value(), UTF_8);
    }

    /** Reads an order, for every contender alike. */
    public static final class Reader implements Deserializer<Order> {
        private static final ObjectReader JSON = JsonMapper.shared().readerFor(Order.class);

        @Override
        public Order deserialize(String topic, byte[] data) {
            return JSON.readValue(data);
        }
    }
}
