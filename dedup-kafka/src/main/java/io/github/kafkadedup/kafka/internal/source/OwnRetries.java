package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.kafka.internal.record.Positions;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** How long the application's own error handling has been retrying a record. It may do so without end. */
public final class OwnRetries {
    // A record that has not failed for this long has been disposed of, or has gone to another consumer.
    private static final long FORGOTTEN = Duration.ofMinutes(10).toNanos();

    private final Map<TopicPartition, Retrying> records = new ConcurrentHashMap<>();

    /** For a batch, Spring retries inside the handler, so time also counts while that runs. */
    private record Retrying(long offset, long since, long last, boolean inHandler) {}

    public <T> T during(ConsumerRecord<?, ?> record, Supplier<T> handling) {
        note(record, true);
        try {
            return handling.get();
        } finally {
            note(record, false);
        }
    }

    private void note(ConsumerRecord<?, ?> record, boolean inHandler) {
        long now = System.nanoTime();
        records.compute(
                Positions.partitionOf(record),
                (unused, known) -> new Retrying(
                        record.offset(),
                        known != null && known.offset() == record.offset() ? known.since() : now,
                        now,
                        inHandler));
    }

    void settled(ConsumerRecord<?, ?> record) {
        if (!records.isEmpty()) {
            records.computeIfPresent(
                    Positions.partitionOf(record), (unused, known) -> known.offset() <= record.offset() ? null : known);
        }
    }

    Duration longest() {
        long now = System.nanoTime();
        return Duration.ofNanos(records.values().stream()
                .filter(each -> each.inHandler() || now - each.last() < FORGOTTEN)
                .mapToLong(each -> (each.inHandler() ? now : each.last()) - each.since())
                .max()
                .orElse(0));
    }
}
