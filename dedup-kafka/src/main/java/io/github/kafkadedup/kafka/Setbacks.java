package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Engine;
import io.github.kafkadedup.core.Failures;
import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.RetryPolicy;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Counts how often the record at the head of each partition was deferred or has failed, and says how long to wait. */
final class Setbacks {
    private static final Logger LOG = LoggerFactory.getLogger(Setbacks.class);
    private static final long FIRST_DEFERRAL_MS = 50;
    private static final long LONGEST_DEFERRAL_MS = 2000;

    private final Map<TopicPartition, Head> heads = new ConcurrentHashMap<>();

    private static final class Head {
        final long offset;
        int deferrals;
        int failures;

        Head(long offset) {
            this.offset = offset;
        }
    }

    Duration deferred(TopicPartition partition, long offset) {
        int before = head(partition, offset).deferrals++;
        return Duration.ofMillis(Math.min(LONGEST_DEFERRAL_MS, FIRST_DEFERRAL_MS << Math.min(before, 10)));
    }

    /** Spends a try. Returns the wait until the next, or null if there is none left and the record is parked. */
    @Nullable
    Duration failed(
            ConsumerRecord<?, ?> record,
            Throwable failure,
            boolean hopeless,
            Engine engine,
            Supplier<Operation> operation) {
        TopicPartition partition = Positions.partitionOf(record);
        int failures = ++head(partition, record.offset()).failures;
        RetryPolicy retry = engine.retryPolicy();
        if (failures <= retry.tries()) {
            LOG.warn(
                    "Scope {}: {} failed on try {}: {}",
                    engine.name(),
                    Positions.of(record),
                    failures,
                    Failures.outline(failure));
        }
        if (!hopeless && failures < retry.tries()) {
            return retry.after(failures);
        }
        if (!engine.park(operation.get(), failure).isSettled()) {
            return deferred(partition, record.offset());
        }
        heads.remove(partition);
        return null;
    }

    int nextTry(TopicPartition partition, long offset) {
        Head head = heads.get(partition);
        return head != null && head.offset == offset ? head.failures + 1 : 1;
    }

    private Head head(TopicPartition partition, long offset) {
        return heads.compute(
                partition, (unused, head) -> head != null && head.offset == offset ? head : new Head(offset));
    }
}
