package io.github.kafkadedup.kafka.internal.cluster;

import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.common.KafkaException;
import org.jspecify.annotations.Nullable;

/** What the broker has said of a scope's topics. It is asked again no more often than each fact can have changed. */
public final class TopicFacts {
    private static final Duration ID_HOLDS = Duration.ofSeconds(1);
    private static final Duration SIZE_HOLDS = Duration.ofMinutes(1);

    private final ClusterAdmin cluster;
    private final Map<Partition, Id> ids = new ConcurrentHashMap<>();
    private final Map<String, Size> sizes = new ConcurrentHashMap<>();

    private record Id(String id, long offset, Moment at) {}

    private record Size(boolean single, Moment at) {}

    public TopicFacts(ClusterAdmin cluster) {
        this.cluster = cluster;
    }

    /** A topic that is made anew begins at offset 0, so an answer holds for a moment as long as offsets rise. */
    public @Nullable String id(Position position, Runnable onChange) {
        Id last = ids.get(position.inPartition());
        if (last != null && position.offset() > last.offset() && !last.at().isOlderThan(ID_HOLDS)) {
            ids.put(position.inPartition(), new Id(last.id(), position.offset(), last.at()));
            return last.id();
        }
        Moment now = Moment.now();
        String id = cluster.topicId(position.topic());
        if (id != null) {
            ids.put(position.inPartition(), new Id(id, position.offset(), now));
        }
        if (last != null && !last.id().equals(id)) {
            onChange.run();
        }
        return id;
    }

    /** Tells whether the topic has one partition, where Kafka orders even the records without a key. */
    public boolean hasOnePartition(Position position) {
        if (position.partition() > 0) {
            return false;
        }
        Size known = sizes.get(position.topic());
        if (known == null || known.at().isOlderThan(SIZE_HOLDS)) {
            try {
                known = new Size(cluster.partitions(position.topic()) <= 1, Moment.now());
            } catch (KafkaException away) {
                // Holding a record without need only delays it, so that is the answer while there is no other.
                known = new Size(known == null || known.single(), Moment.now());
            }
            sizes.put(position.topic(), known);
        }
        return known.single();
    }
}
