package io.github.kafkadedup.kafka.internal.plain;

import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.FailureStreak;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.cluster.RecordReader;
import io.github.kafkadedup.kafka.internal.cluster.RemadeOnChange;
import io.github.kafkadedup.kafka.internal.record.Positions;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the records of aborted Kafka transactions from a plain consumer that has no {@code isolation.level}. Its
 * settings are beyond the library's reach, and a record does not show its transaction, so a second consumer reads along.
 */
final class CommittedFilter implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(CommittedFilter.class);
    private static final Duration PATIENCE = Duration.ofSeconds(10);

    private final RecordReader uncommitted;
    private final RemadeOnChange<Map<String, Object>, Consumer<byte[], byte[]>> consumer;
    private final Map<TopicPartition, Stretch> readAhead = new HashMap<>();
    private final FailureStreak failures = new FailureStreak();

    /**
     * The records that may run.
     *
     * @param end the first offset whose transaction is not known to have ended, or the one behind the last record
     */
    record Passed<K, V>(List<ConsumerRecord<K, V>> records, long end) {}

    /** The committed offsets from {@code start} up to {@code end}. */
    private record Stretch(long start, long end, NavigableSet<Long> offsets) {}

    CommittedFilter(ClientSettings client, RecordReader uncommitted) {
        this.uncommitted = uncommitted;
        Map<String, Object> settings = client.forReading();
        settings.putAll(
                Map.of("isolation.level", "read_committed", "fetch.max.wait.ms", 10, "max.poll.records", 20_000));
        consumer = new RemadeOnChange<>(() -> settings, RecordReader::consumer, Consumer::close);
        LOG.info("The consumer has no isolation.level, so a second one reads its records to find those of aborted"
                + " transactions. Set isolation.level=read_committed to save that traffic");
    }

    /** Takes some records of one partition, in order. */
    <K, V> Passed<K, V> filter(List<ConsumerRecord<K, V>> records) {
        TopicPartition partition = Positions.partitionOf(records.get(0));
        long start = records.get(0).offset();
        long wanted = records.get(records.size() - 1).offset() + 1;
        try {
            Stretch known = readAhead.remove(partition);
            Stretch stretch = known != null && known.start() <= start && wanted <= known.end()
                    ? known
                    : read(partition, start, wanted);
            long end = Math.min(wanted, stretch.end());
            // A record that neither consumer finds was compacted away after the poll, not aborted.
            List<ConsumerRecord<K, V>> passed = records.stream()
                    .filter(record -> record.offset() < end)
                    .filter(record -> stretch.offsets().contains(record.offset())
                            || uncommitted.read(Positions.of(record)) == null)
                    .toList();
            stretch.offsets().headSet(end).clear();
            readAhead.put(partition, new Stretch(end, stretch.end(), stretch.offsets()));
            failures.ends();
            return new Passed<>(passed, end);
        } catch (KafkaException e) {
            consumer.close();
            if (failures.begins(Failures.outline(e))) {
                LOG.warn(
                        "{} waits, because nobody can tell whether its records are committed. Set isolation.level: {}",
                        partition,
                        failures.last());
            }
            return new Passed<>(List.of(), start);
        }
    }

    private Stretch read(TopicPartition partition, long start, long wanted) {
        Consumer<byte[], byte[]> reader = consumer.get();
        reader.assign(List.of(partition));
        reader.seek(partition, start);
        long stable = reader.endOffsets(List.of(partition), PATIENCE).getOrDefault(partition, 0L);
        NavigableSet<Long> offsets = new TreeSet<>();
        Moment deadline = Moment.in(PATIENCE);
        while (reader.position(partition, PATIENCE) < Math.min(wanted, stable) && !deadline.hasCome()) {
            try {
                reader.poll(Duration.ofMillis(50)).forEach(record -> offsets.add(record.offset()));
            } catch (OffsetOutOfRangeException gone) {
                reader.seekToBeginning(List.of(partition));
            }
        }
        return new Stretch(start, reader.position(partition, PATIENCE), offsets);
    }

    @Override
    public void close() {
        consumer.close();
    }
}
