package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.source.LaneIntake;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.event.ListenerContainerIdleEvent;
import org.springframework.kafka.event.ListenerContainerPartitionIdleEvent;
import org.springframework.kafka.listener.BatchAcknowledgingConsumerAwareMessageListener;
import org.springframework.kafka.listener.BatchInterceptor;
import org.springframework.kafka.support.Acknowledgment;

/**
 * Hands a container's polls to the lanes. To the container it is a batch listener that never acknowledges, and as its batch
 * interceptor it gets a turn around each poll, also an empty one.
 */
public final class ParallelGuard extends SeekAwareGuard
        implements BatchAcknowledgingConsumerAwareMessageListener<Object, Object>, BatchInterceptor<Object, Object> {
    // Each consumer of the container has a thread of its own.
    private static final ThreadLocal<@Nullable LaneIntake> FEED = new ThreadLocal<>();

    private final boolean fixTxOffsets;

    public ParallelGuard(ContainerSubscription subscription) {
        super(subscription);
        fixTxOffsets = subscription.container().properties().isFixTxOffsets();
    }

    /** Returns the feed of this thread's consumer. */
    public LaneIntake feed(Consumer<?, ?> consumer) {
        LaneIntake feed = FEED.get();
        if (feed == null) {
            feed = new LaneIntake(
                    subscription, consumer, subscription.container().get().getGroupId() != null);
            FEED.set(feed);
        }
        return feed;
    }

    /** Returns null on the thread of a consumer without lanes. */
    public static @Nullable LaneIntake feedOfThisThread() {
        return FEED.get();
    }

    @Override
    public void setupThreadState(Consumer<?, ?> consumer) {
        if (fixTxOffsets) {
            feed(consumer).passTransactionMarkers();
        }
        boolean allPaused = subscription.container().get().isPauseRequested();
        feed(consumer).prepareToPoll(partition -> allPaused || subscription.isPaused(partition));
    }

    @Override
    public ConsumerRecords<Object, Object> intercept(
            ConsumerRecords<Object, Object> records, Consumer<Object, Object> consumer) {
        return records;
    }

    @Override
    public boolean wantsPollResult() {
        return true;
    }

    @Override
    public void onMessage(
            ConsumerRecords<Object, Object> records, @Nullable Acknowledgment ack, Consumer<Object, Object> consumer) {
        LaneIntake feed = feed(consumer);
        records.partitions().forEach(partition -> feed.accept(partition, records.records(partition)));
    }

    @Override
    public void onMessage(
            List<ConsumerRecord<Object, Object>> records,
            @Nullable Acknowledgment ack,
            @Nullable Consumer<?, ?> consumer) {
        LaneIntake feed = feed(requireNonNull(consumer));
        records.forEach(record -> feed.accept(Positions.partitionOf(record), List.of(record)));
    }

    /** A consumer with partitions of its own choice hears of no rebalance when it stops. */
    @Override
    public void clearThreadState(Consumer<?, ?> consumer) {
        if (!subscription.container().get().isRunning()) {
            feed(consumer).giveUpAll();
        }
    }

    /** The container takes empty polls for idleness, although the lanes may have thousands of records to go. */
    public boolean isFalseIdleness(Object event) {
        return (event instanceof ListenerContainerIdleEvent || event instanceof ListenerContainerPartitionIdleEvent)
                && hasRecords();
    }

    @Override
    public void onIdleContainer(Map<TopicPartition, Long> assignments, ConsumerSeekCallback callback) {
        if (!hasRecords()) {
            super.onIdleContainer(assignments, callback);
        }
    }

    private static boolean hasRecords() {
        LaneIntake feed = FEED.get();
        return feed != null && feed.hasRecords();
    }

    /** Called before the application hears that it loses the partitions. */
    public void giveUp(Collection<TopicPartition> partitions) {
        LaneIntake feed = FEED.get();
        if (feed != null) {
            feed.giveUp(partitions);
        }
    }

    @Override
    public void unregisterSeekCallback() {
        LaneIntake feed = FEED.get();
        FEED.remove();
        if (feed != null) {
            feed.dropAll();
        }
        super.unregisterSeekCallback();
    }
}
