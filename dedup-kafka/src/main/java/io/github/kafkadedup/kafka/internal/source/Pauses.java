package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import org.apache.kafka.common.TopicPartition;

/** Pauses single partitions for a while. The consumer keeps polling, so it stays in its group and its other partitions flow. */
public final class Pauses {
    private final Partitions partitions;
    private final Map<TopicPartition, Moment> resumeAt = new HashMap<>();

    /** A consumer's own switches. */
    interface Partitions {
        boolean isPaused(TopicPartition partition);

        /** Pauses it, and sees to it that {@link Pauses#resumeDue} is called after that time. */
        void pause(TopicPartition partition, Duration time);

        void resume(TopicPartition partition);
    }

    Pauses(Partitions partitions) {
        this.partitions = partitions;
    }

    synchronized void pause(TopicPartition partition, Duration time) {
        // A pause that the application has asked for is not ours to end.
        if (resumeAt.containsKey(partition) || !partitions.isPaused(partition)) {
            resumeAt.merge(partition, Moment.in(time), (one, other) -> one.isBefore(other) ? other : one);
            partitions.pause(partition, time);
        }
    }

    synchronized boolean isOurs(TopicPartition partition) {
        return resumeAt.containsKey(partition);
    }

    public synchronized void resumeDue() {
        for (TopicPartition partition : List.copyOf(resumeAt.keySet())) {
            if (requireNonNull(resumeAt.get(partition)).hasCome()) {
                resumeAt.remove(partition);
                partitions.resume(partition);
            }
        }
    }

    /** Returns how long a poll may wait without missing the end of a pause. */
    public synchronized Duration untilNextResume(Duration longest) {
        return resumeAt.values().stream().map(Moment::left).reduce(longest, BinaryOperator.minBy(Duration::compareTo));
    }
}
