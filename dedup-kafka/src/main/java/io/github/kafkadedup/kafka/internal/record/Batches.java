package io.github.kafkadedup.kafka.internal.record;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;

/** Records as a list and as the client's own collection, in the same order. */
public final class Batches {
    private Batches() {}

    public static ConsumerRecords<Object, Object> of(List<? extends ConsumerRecord<?, ?>> records) {
        return of(records, UnaryOperator.identity());
    }

    @SuppressWarnings({"removal", "unchecked"}) // The newer constructor is not in Kafka 3.9.
    public static ConsumerRecords<Object, Object> of(
            List<? extends ConsumerRecord<?, ?>> records, UnaryOperator<List<ConsumerRecord<Object, Object>>> wrapper) {
        Map<TopicPartition, List<ConsumerRecord<Object, Object>>> byPartition = new LinkedHashMap<>();
        for (ConsumerRecord<?, ?> record : records) {
            byPartition
                    .computeIfAbsent(Positions.partitionOf(record), unused -> new ArrayList<>())
                    .add((ConsumerRecord<Object, Object>) record);
        }
        byPartition.replaceAll((partition, list) -> wrapper.apply(list));
        return new ConsumerRecords<>(byPartition);
    }

    public static List<ConsumerRecord<?, ?>> list(ConsumerRecords<?, ?> records) {
        List<ConsumerRecord<?, ?>> list = new ArrayList<>(records.count());
        records.forEach(list::add);
        return list;
    }
}
