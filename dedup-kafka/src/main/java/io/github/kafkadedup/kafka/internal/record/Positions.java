package io.github.kafkadedup.kafka.internal.record;

import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.core.spi.content.Position;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordDeserializationException;

/** Positions in the Kafka client's terms. */
public final class Positions {
    private Positions() {}

    public static Position of(ConsumerRecord<?, ?> record) {
        return new Position(record.topic(), record.partition(), record.offset(), record.timestamp());
    }

    public static Position of(RecordDeserializationException unreadable) {
        TopicPartition partition = unreadable.topicPartition();
        return new Position(partition.topic(), partition.partition(), unreadable.offset(), unreadable.timestamp());
    }

    public static boolean same(ConsumerRecord<?, ?> one, ConsumerRecord<?, ?> other) {
        return one.offset() == other.offset()
                && one.partition() == other.partition()
                && one.topic().equals(other.topic());
    }

    public static TopicPartition partitionOf(ConsumerRecord<?, ?> record) {
        return new TopicPartition(record.topic(), record.partition());
    }

    public static TopicPartition partitionOf(Position position) {
        return new TopicPartition(position.topic(), position.partition());
    }

    public static TopicPartition partitionOf(Partition partition) {
        return new TopicPartition(partition.topic(), partition.number());
    }

    public static Partition of(TopicPartition partition) {
        return new Partition(partition.topic(), partition.partition());
    }
}
