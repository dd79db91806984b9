package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Stage;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;

/** A topic with some orders, followed by re-sends of each. */
final class Track {
    final String topic;
    final int orders;
    final int records;

    Track(Stage stage, int orders) {
        this(stage, orders, 3);
    }

    Track(Stage stage, int orders, int resends) {
        this(stage, orders, resends, (topic, id) -> Order.record(topic, id, 5000));
    }

    Track(Stage stage, int orders, int resends, BiFunction<String, Integer, ProducerRecord<byte[], byte[]>> order) {
        this.topic = stage.newTopic();
        this.orders = orders;
        this.records = (1 + resends) * orders;
        int atATime =
                Math.max(1, Math.min(1000, (8 << 20) / order.apply(topic, 0).value().length));
        for (int from = 0; from < records; from += atATime) {
            stage.topics.send(IntStream.range(from, Math.min(records, from + atATime))
                    .mapToObj(i -> order.apply(topic, i % orders))
                    .toList());
        }
    }

    /** New operations a second, and duplicates. */
    record Rates(double fresh, double copies) {}
}
