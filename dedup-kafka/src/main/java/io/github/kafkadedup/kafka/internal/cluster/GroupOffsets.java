package io.github.kafkadedup.kafka.internal.cluster;

import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.kafka.internal.record.Positions;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** Asks the broker about the groups and partitions of one scope's subscriptions. */
public record GroupOffsets(Readers subscriptions, ClusterAdmin cluster) implements Offsets {
    /** What those subscriptions read. */
    public interface Readers {
        /** Returns the group in which the topic is read, or null. */
        @Nullable
        String group(String topic);

        Set<String> groups();

        boolean mayGet(TopicPartition partition);

        Set<String> topics(Supplier<Set<String>> allOfTheCluster);
    }

    @Override
    public @Nullable String group(String topic) {
        return subscriptions.group(topic);
    }

    @Override
    public boolean mayRead(Partition partition) {
        return subscriptions.mayGet(Positions.partitionOf(partition));
    }

    @Override
    public Map<Partition, Committed> committed() {
        Map<Partition, Committed> all = new HashMap<>();
        for (String group : subscriptions.groups()) {
            cluster.committed(group).forEach((partition, offset) -> {
                if (group.equals(group(partition.topic()))) {
                    all.put(Positions.of(partition), new Committed(offset.offset(), offset.metadata()));
                }
            });
        }
        return all;
    }

    @Override
    public Map<Partition, Extent> extents(@Nullable Long millis) {
        List<TopicPartition> partitions = subscriptions.topics(cluster::topics).stream()
                .flatMap(topic -> IntStream.range(0, cluster.partitions(topic))
                        .mapToObj(number -> new TopicPartition(topic, number)))
                .toList();
        Map<TopicPartition, Long> first = cluster.offsets(partitions, OffsetSpec.earliest());
        Map<TopicPartition, Long> since =
                millis == null ? Map.of() : cluster.offsets(partitions, OffsetSpec.forTimestamp(millis));
        Map<Partition, Extent> all = new HashMap<>();
        cluster.offsets(partitions, OffsetSpec.latest())
                .forEach((partition, end) -> all.put(
                        Positions.of(partition),
                        new Extent(first.getOrDefault(partition, 0L), since.getOrDefault(partition, end), end)));
        return all;
    }
}
