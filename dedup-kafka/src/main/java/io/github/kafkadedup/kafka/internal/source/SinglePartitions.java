package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.key.Position;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import org.apache.kafka.common.KafkaException;
import org.jspecify.annotations.Nullable;

/** Knows the topics that have one partition, where Kafka orders even the records without a key. */
final class SinglePartitions implements Predicate<Position> {
    private static final long ASK_AGAIN = Duration.ofMinutes(1).toNanos();

    private final ToIntFunction<String> partitions;
    private final Map<String, Answer> answers = new ConcurrentHashMap<>();

    private record Answer(boolean single, long at) {}

    SinglePartitions(ToIntFunction<String> partitions) {
        this.partitions = partitions;
    }

    @Override
    public boolean test(Position position) {
        if (position.partition() > 0) {
            return false;
        }
        Answer known = answers.get(position.topic());
        if (known == null || System.nanoTime() - known.at() > ASK_AGAIN) {
            known = new Answer(ask(position.topic(), known), System.nanoTime());
            answers.put(position.topic(), known);
        }
        return known.single();
    }

    /** Holding a record without need only delays it, so that is the answer while there is no other. */
    private boolean ask(String topic, @Nullable Answer earlier) {
        try {
            return partitions.applyAsInt(topic) <= 1;
        } catch (KafkaException away) {
            return earlier == null || earlier.single();
        }
    }
}
