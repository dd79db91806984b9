package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.kafka.internal.cluster.GroupOffsets;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** The consumers that serve one scope. The first is the main one. */
final class Subscriptions implements GroupOffsets.Readers {
    private final List<Subscription> all = new CopyOnWriteArrayList<>();

    void add(Subscription subscription) {
        all.add(subscription);
    }

    void remove(Subscription subscription) {
        all.remove(subscription);
    }

    Subscription main() {
        return all.get(0);
    }

    /** Prefers one that is running. The main one stands in for a topic that none reads any longer. */
    Subscription of(Position position) {
        return all.stream()
                .filter(subscription -> subscription.reads(position.topic()))
                .max(Comparator.comparing(Subscription::isReady))
                .orElse(main());
    }

    @Override
    public @Nullable String group(String topic) {
        return all.stream()
                .filter(subscription -> subscription.reads(topic))
                .map(Subscription::group)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    @Override
    public boolean mayGet(TopicPartition partition) {
        return all.stream().anyMatch(subscription -> subscription.mayGet(partition));
    }

    @Override
    public Set<String> groups() {
        return all.stream().map(Subscription::group).filter(Objects::nonNull).collect(Collectors.toSet());
    }

    @Override
    public Set<String> topics(Supplier<Set<String>> allOfTheCluster) {
        return all.stream()
                .flatMap(subscription -> (subscription.topics().isEmpty()
                                ? allOfTheCluster.get()
                                : subscription.topics())
                        .stream().filter(subscription::reads))
                .collect(Collectors.toSet());
    }

    boolean anyIsReady() {
        return all.stream().anyMatch(Subscription::isReady);
    }

    int readyThreads() {
        return all.stream()
                .filter(Subscription::isReady)
                .mapToInt(Subscription::concurrency)
                .sum();
    }

    Duration longestOwnRetry() {
        return all.stream()
                .map(each -> each.ownRetries().longest())
                .max(Duration::compareTo)
                .orElseThrow();
    }
}
