package io.github.kafkadedup.kafka;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.jspecify.annotations.Nullable;

/** Reads a record's original bytes again by its position. Only parking does, so the hot path keeps no bytes. */
final class RecordReader implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofSeconds(10);

    private final Map<String, Object> settings;
    // Records are often parked in a row, and one fetch then serves them all.
    private final Map<Position, ConsumerRecord<byte[], byte[]>> lastFetch = new HashMap<>();
    private @Nullable Consumer<byte[], byte[]> consumer;

    RecordReader(ClientSettings client) {
        settings = client.shared();
        settings.putAll(Map.of(
                ConsumerConfig.AUTO_OFFSET_RESET_CONFIG,
                "none",
                ConsumerConfig.ALLOW_AUTO_CREATE_TOPICS_CONFIG,
                false,
                ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG,
                10));
    }

    /** Returns null if compaction, retention or deletion has removed the record. Throws if the broker is away. */
    synchronized @Nullable ConsumerRecord<byte[], byte[]> read(Position position) {
        if (!lastFetch.containsKey(position)) {
            lastFetch.clear();
            try {
                fetch(position).forEach(record -> lastFetch.put(Position.of(record), record));
            } catch (RuntimeException e) {
                close();
                throw e;
            }
        }
        return lastFetch.get(position);
    }

    private Iterable<ConsumerRecord<byte[], byte[]>> fetch(Position position) {
        if (consumer == null) {
            consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        }
        TopicPartition partition = position.topicPartition();
        consumer.assign(List.of(partition));
        consumer.seek(partition, position.offset());
        for (long end = System.nanoTime() + PATIENCE.toNanos(); System.nanoTime() - end < 0; ) {
            try {
                ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofMillis(200));
                if (!records.isEmpty() || isGone(consumer, position)) {
                    return records;
                }
            } catch (OffsetOutOfRangeException gone) {
                return List.of();
            }
        }
        throw new org.apache.kafka.common.errors.TimeoutException("The broker did not send " + position);
    }

    private static boolean isGone(Consumer<?, ?> consumer, Position position) {
        TopicPartition partition = position.topicPartition();
        return consumer.partitionsFor(position.topic(), PATIENCE).size() <= position.partition()
                || consumer.position(partition, PATIENCE) > position.offset()
                || consumer.endOffsets(List.of(partition), PATIENCE).getOrDefault(partition, 0L) <= position.offset();
    }

    @Override
    public synchronized void close() {
        if (consumer != null) {
            consumer.close();
            consumer = null;
        }
    }
}
