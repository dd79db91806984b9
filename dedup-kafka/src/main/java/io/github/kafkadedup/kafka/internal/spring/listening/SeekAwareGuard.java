package io.github.kafkadedup.kafka.internal.spring.listening;

import java.util.Collection;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.listener.ConsumerSeekAware;

/** Stands between a container and Spring's adapters, and lets a {@code ConsumerSeekAware} listener hear as before. */
abstract class SeekAwareGuard implements ConsumerSeekAware {
    final ContainerSubscription subscription;
    private final ConsumerSeekAware listener;

    SeekAwareGuard(ContainerSubscription subscription) {
        this.subscription = subscription;
        this.listener = subscription.container().listener() instanceof ConsumerSeekAware aware
                ? aware
                : new ConsumerSeekAware() {};
    }

    @Override
    public void registerSeekCallback(ConsumerSeekCallback callback) {
        listener.registerSeekCallback(callback);
    }

    @Override
    public void onPartitionsAssigned(Map<TopicPartition, Long> assignments, ConsumerSeekCallback callback) {
        subscription.assigned(assignments.keySet());
        listener.onPartitionsAssigned(assignments, callback);
    }

    @Override
    public void onPartitionsRevoked(@Nullable Collection<TopicPartition> partitions) {
        listener.onPartitionsRevoked(partitions);
    }

    @Override
    public void onIdleContainer(Map<TopicPartition, Long> assignments, ConsumerSeekCallback callback) {
        listener.onIdleContainer(assignments, callback);
    }

    @Override
    public void onFirstPoll() {
        listener.onFirstPoll();
    }

    @Override
    public void unregisterSeekCallback() {
        WatchedPoll.end();
        listener.unregisterSeekCallback();
    }
}
