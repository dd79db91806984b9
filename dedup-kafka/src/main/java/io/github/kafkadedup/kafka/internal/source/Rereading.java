package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.spi.Losses;
import io.github.kafkadedup.kafka.internal.record.Positions;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** Takes one consumer back over the records whose work its database has lost, and says when it is through. */
final class Rereading {
    private final Subscription subscription;
    private final Consumer<?, ?> consumer;
    private final CommitStamps stamps;
    private final Set<TopicPartition> rewound = new HashSet<>();

    Rereading(Subscription subscription, Consumer<?, ?> consumer, CommitStamps stamps) {
        this.subscription = subscription;
        this.consumer = consumer;
        this.stamps = stamps;
    }

    /** Called between two polls, when all in front of the consumer's positions is settled or in its lanes. */
    void goOn(@Nullable LaneIntake lanes) {
        Set<TopicPartition> unfinished = new HashSet<>();
        for (Losses losses : subscription.losses()) {
            for (Losses.Stretch stretch : losses.stretches()) {
                TopicPartition partition = Positions.partitionOf(stretch.partition());
                unfinished.add(partition);
                // A container may be keeping records of a paused partition, and would hand them over behind the seek.
                if (consumer.assignment().contains(partition)
                        && (lanes != null || !consumer.paused().contains(partition))) {
                    goOn(losses, stretch, partition, lanes);
                }
            }
        }
        rewound.retainAll(unfinished);
    }

    private void goOn(Losses losses, Losses.Stretch stretch, TopicPartition partition, @Nullable LaneIntake lanes) {
        Long start = stretch.rewindTo();
        if (start != null) {
            if (lanes != null) {
                lanes.giveUp(List.of(partition));
            }
            long offset = Math.min(start, consumer.position(partition));
            consumer.seek(partition, offset);
            rewound.add(partition);
            // Kafka first. After a crash in between, the next owner seeks back once more and meets only duplicates.
            stamps.commit(Map.of(partition, new OffsetAndMetadata(offset)), consumer::commitSync);
            losses.rewound(stretch);
        } else if (Math.min(
                        consumer.position(partition), lanes == null ? Long.MAX_VALUE : lanes.firstUnsettled(partition))
                >= stretch.end()) {
            losses.reread(stretch);
        }
    }

    /** An acknowledgment from before the seek may come late, and would commit past all that is lost. */
    Map<TopicPartition, OffsetAndMetadata> withoutStale(Map<TopicPartition, OffsetAndMetadata> offsets) {
        Map<TopicPartition, OffsetAndMetadata> fresh = new HashMap<>(offsets);
        fresh.entrySet()
                .removeIf(each -> rewound.contains(each.getKey())
                        && consumer.assignment().contains(each.getKey())
                        && each.getValue().offset() > consumer.position(each.getKey()));
        return fresh;
    }
}
