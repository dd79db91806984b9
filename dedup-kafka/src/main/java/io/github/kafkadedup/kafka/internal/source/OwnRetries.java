package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.spi.threads.Moment;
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
    private static final Duration FORGOTTEN = Duration.ofMinutes(10);

    private final Map<TopicPartition, Retrying> records = new ConcurrentHashMap<>();

    /** For a batch, Spring retries inside the handler, so time also counts while that runs. */
    private record Retrying(long offset, Moment since, Moment last, boolean inHandler) {}

    public <T> T during(ConsumerRecord<?, ?> record, Supplier<T> handling) {
        note(record, true);
        try {
            return handling.get();
        } finally {
            note(record, false);
        }
    }

    private void note(ConsumerRecord<?, ?> record, boolean inHandler) {
        Moment now = Moment.now();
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
        return records.values().stream()
                .filter(each -> each.inHandler() || !each.last().isOlderThan(FORGOTTEN))
                .map(each -> each.since()
                        .age()
                        .minus(each.inHandler() ? Duration.ZERO : each.last().age()))
                .max(Duration::compareTo)
                .orElse(Duration.ZERO);
    }
}
