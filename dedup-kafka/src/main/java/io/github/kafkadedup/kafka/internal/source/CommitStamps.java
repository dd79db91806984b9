package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.spi.Losses;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.OffsetMetadataTooLarge;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives one consumer's offset commits the stamps of its scopes. Metadata of the application's own stays as it is. */
final class CommitStamps {
    private static final Logger LOG = LoggerFactory.getLogger(CommitStamps.class);
    private static final Duration BETWEEN_REPEATS = Duration.ofSeconds(1);

    // Nobody has asked for that commit, so it must not keep a poll or a shutdown waiting for a broker that is away.
    private static final Duration FOR_A_REPEAT = Duration.ofSeconds(3);

    private final Subscription subscription;
    private final Consumer<?, ?> consumer;
    private long stampedWrites;
    private Moment stampedAt = Moment.now();
    private boolean hasWarned;
    private boolean areRefused;

    CommitStamps(Subscription subscription, Consumer<?, ?> consumer) {
        this.subscription = subscription;
        this.consumer = consumer;
    }

    Map<TopicPartition, OffsetAndMetadata> on(Map<TopicPartition, OffsetAndMetadata> offsets) {
        long writes = writes();
        String stamp = areRefused ? "" : subscription.stamp();
        Map<TopicPartition, OffsetAndMetadata> unchecked =
                stamp != null || offsets.isEmpty() ? Map.of() : consumer.committed(offsets.keySet());
        Map<TopicPartition, OffsetAndMetadata> stamped = new HashMap<>(offsets);
        stamped.replaceAll((partition, offset) -> {
            OffsetAndMetadata old = unchecked.get(partition);
            return isOurs(offset)
                    ? new OffsetAndMetadata(
                            offset.offset(),
                            offset.leaderEpoch(),
                            stamp != null ? stamp : old == null ? "" : old.metadata())
                    : offset;
        });
        stampedWrites = stamp == null ? stampedWrites : writes;
        stampedAt = Moment.now();
        return stamped;
    }

    void commit(
            Map<TopicPartition, OffsetAndMetadata> offsets,
            java.util.function.Consumer<Map<TopicPartition, OffsetAndMetadata>> commit) {
        try {
            commit.accept(on(offsets));
        } catch (OffsetMetadataTooLarge e) {
            areRefused = true;
            warn("the broker's offset.metadata.max.bytes is too low");
            commit.accept(on(offsets));
        }
    }

    private boolean isOurs(OffsetAndMetadata offset) {
        boolean ours = offset.metadata().isEmpty() || offset.metadata().startsWith(Losses.STAMP);
        if (!ours) {
            warn("its offsets have metadata of the application's own");
        }
        return ours;
    }

    private void warn(String why) {
        if (!hasWarned) {
            hasWarned = true;
            LOG.warn(
                    "Scope {} cannot notice a restore of the database that happens while it is down, because {}. After one, type dedup recover",
                    subscription.firstScope().engine().action().name(),
                    why);
        }
    }

    private long writes() {
        return subscription.losses().stream().mapToLong(Losses::writes).sum();
    }

    /** A replay moves no offset, so one is committed again to tell Kafka of its row. */
    void repeatIfBehind(boolean atOnce) {
        if (writes() != stampedWrites
                && (atOnce || stampedAt.isOlderThan(BETWEEN_REPEATS))
                && subscription.group() != null
                && !consumer.assignment().isEmpty()) {
            Map<TopicPartition, OffsetAndMetadata> offsets =
                    new HashMap<>(consumer.committed(consumer.assignment(), FOR_A_REPEAT));
            offsets.values().removeIf(offset -> offset == null || !isOurs(offset));
            commit(offsets, stamped -> consumer.commitSync(stamped, FOR_A_REPEAT));
        }
    }
}
