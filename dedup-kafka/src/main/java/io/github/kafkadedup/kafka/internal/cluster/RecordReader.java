package io.github.kafkadedup.kafka.internal.cluster;

import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.kafka.internal.record.Positions;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads a record's original bytes again by its position. Only parking and comparing do, so the hot path keeps none. */
public final class RecordReader implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(RecordReader.class);
    private static final Duration FIRST_PATIENCE = Duration.ofSeconds(2);
    private static final Duration PATIENCE = Duration.ofSeconds(10);
    private static final Duration REST = Duration.ofMinutes(1);
    private static final Duration CACHE_LIFE = Duration.ofSeconds(5);
    private static final int CACHE_BYTES = 8 << 20;
    private static final int MOST_FAILURES = 3;

    private final RemadeOnChange<Map<String, Object>, Consumer<byte[], byte[]>> consumer;
    // Records are often parked or compared in a row, and one fetch then serves them all.
    private final Map<Position, ConsumerRecord<byte[], byte[]>> cache = new HashMap<>();
    private boolean closed;
    private long cacheBytes;
    private Moment cachedAt = Moment.now();
    private Moment patientUntil = Moment.now();
    private final Map<Position, Integer> failures = new HashMap<>();
    private Moment restUntil = Moment.now();

    public RecordReader(Supplier<ClientSettings> client) {
        consumer = new RemadeOnChange<>(() -> settings(client.get()), RecordReader::consumer, Consumer::close);
    }

    public static Consumer<byte[], byte[]> consumer(Map<String, Object> settings) {
        return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    /**
     * The client fetches ahead, and at the log's end that would hold up the next read, so the broker is told not to
     * wait. But some brokers give tiered storage no longer than that, so after a time-out the listener's own wait applies.
     */
    private Map<String, Object> settings(ClientSettings client) {
        Map<String, Object> settings = client.forReading();
        if (!isPatient()) {
            settings.put(ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG, 10);
        }
        return settings;
    }

    private boolean isPatient() {
        return !patientUntil.hasCome();
    }

    /** As {@link #read}, but once a position has failed a few times it answers null for a while, so that partitions go on. */
    public synchronized @Nullable ConsumerRecord<byte[], byte[]> readOrGiveUp(Position position) {
        if (!restUntil.hasCome()) {
            return null;
        }
        try {
            ConsumerRecord<byte[], byte[]> record = read(position);
            failures.remove(position);
            return record;
        } catch (RuntimeException e) {
            if (e instanceof InterruptException || failures.merge(position, 1, Integer::sum) < MOST_FAILURES) {
                throw e;
            }
            failures.clear();
            restUntil = Moment.in(REST);
            LOG.warn(
                    "{} cannot be read again, so for a minute cases keep records as the listener got them: {}",
                    position,
                    Failures.outline(e));
            return null;
        }
    }

    /** Returns null if compaction, retention or deletion has removed the record. Throws if the broker is away. */
    public synchronized @Nullable ConsumerRecord<byte[], byte[]> read(Position position) {
        if (cachedAt.isOlderThan(CACHE_LIFE) || (cacheBytes > CACHE_BYTES && !cache.containsKey(position))) {
            forget();
        }
        if (!cache.containsKey(position)) {
            for (ConsumerRecord<byte[], byte[]> record : fetch(position)) {
                cache.put(Positions.of(record), record);
                cacheBytes += 500 + record.serializedKeySize() + record.serializedValueSize();
                record.headers().forEach(header -> cacheBytes += header.value() == null ? 0 : header.value().length);
            }
        }
        return cache.get(position);
    }

    public synchronized void forget() {
        cache.clear();
        cacheBytes = 0;
        cachedAt = Moment.now();
    }

    private Iterable<ConsumerRecord<byte[], byte[]>> fetch(Position position) {
        if (closed) {
            throw new KafkaException("The listener is closed");
        }
        boolean patient = isPatient();
        try {
            return fetch(consumer.get(), position, patient ? PATIENCE : FIRST_PATIENCE);
        } catch (RuntimeException e) {
            consumer.close();
            if (patient || !(e instanceof TimeoutException)) {
                throw e;
            }
            patientUntil = Moment.in(REST);
            return fetch(position);
        }
    }

    private static Iterable<ConsumerRecord<byte[], byte[]>> fetch(
            Consumer<byte[], byte[]> consumer, Position position, Duration patience) {
        TopicPartition partition = Positions.partitionOf(position);
        consumer.assign(List.of(partition));
        consumer.seek(partition, position.offset());
        for (Moment end = Moment.in(patience); !end.hasCome(); ) {
            try {
                ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofMillis(200));
                if (!records.isEmpty() || isGone(consumer, position, patience)) {
                    return records;
                }
            } catch (OffsetOutOfRangeException gone) {
                return List.of();
            }
        }
        throw new TimeoutException("The broker did not send " + position);
    }

    private static boolean isGone(Consumer<?, ?> consumer, Position position, Duration patience) {
        TopicPartition partition = Positions.partitionOf(position);
        return consumer.partitionsFor(position.topic(), patience).size() <= position.partition()
                || consumer.position(partition, patience) > position.offset()
                || consumer.endOffsets(List.of(partition), patience).getOrDefault(partition, 0L) <= position.offset();
    }

    @Override
    public synchronized void close() {
        closed = true;
        consumer.close();
    }
}
