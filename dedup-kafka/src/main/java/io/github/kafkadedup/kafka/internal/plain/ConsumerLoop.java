package io.github.kafkadedup.kafka.internal.plain;

import io.github.kafkadedup.kafka.internal.source.LaneIntake;
import io.github.kafkadedup.kafka.internal.source.PollProcessor;
import io.github.kafkadedup.kafka.internal.source.WatchedConsumer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.apache.kafka.common.errors.RetriableException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Does for a plain consumer what a listener container does: it seeks back to what must come again, and commits. */
public final class ConsumerLoop<K, V> implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ConsumerLoop.class);

    private final WatchedConsumer watched;
    private final Consumer<K, V> consumer;
    private final ConsumerSubscription<K, V> subscription;
    private final @Nullable CommittedFilter committed;
    private final @Nullable LaneIntake lanes;

    public ConsumerLoop(Consumer<K, V> real, ConsumerSubscription<K, V> subscription) {
        this.watched = new WatchedConsumer(subscription, real, this::lanes);
        this.consumer = watched.proxy();
        this.subscription = subscription;
        this.lanes = subscription.firstScope().parallelism() > 1 ? new LaneIntake(subscription, consumer, true) : null;
        this.committed = subscription.client().choosesIsolation()
                ? null
                : new CommittedFilter(subscription.client(), subscription.reader());
    }

    private @Nullable LaneIntake lanes() {
        return lanes;
    }

    public ConsumerRecords<K, V> poll(Duration timeout) {
        try {
            Duration longest = lanes != null && lanes.hasRecords()
                    ? Collections.min(List.of(timeout, LaneIntake.LONGEST_POLL))
                    : timeout;
            return consumer.poll(subscription.pauses().untilNextResume(longest));
        } catch (RecordDeserializationException unreadable) {
            if (lanes != null) {
                lanes.accept(unreadable);
            } else if (subscription.retries().retryOrPass(unreadable, consumer)) {
                commit(Map.of(unreadable.topicPartition(), new OffsetAndMetadata(unreadable.offset() + 1)));
            }
            return ConsumerRecords.empty();
        }
    }

    public void process(ConsumerRecords<K, V> records) {
        subscription.noteTopics();
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        Deque<TopicPartition> untouched = new ArrayDeque<>(records.partitions());
        try {
            for (; !untouched.isEmpty(); untouched.remove()) {
                List<ConsumerRecord<K, V>> ofPartition = records.records(untouched.element());
                if (lanes != null) {
                    handOver(untouched.element(), ofPartition, lanes);
                    continue;
                }
                long next = process(untouched.element(), ofPartition);
                if (next > ofPartition.get(0).offset()) {
                    offsets.put(untouched.element(), new OffsetAndMetadata(next));
                }
            }
        } finally {
            // An application that catches the exception and polls on must not pass over the rest.
            untouched.forEach(partition ->
                    consumer.seek(partition, records.records(partition).get(0).offset()));
        }
        commit(offsets);
        subscription.pauses().resumeDue();
        // The application may poll by itself.
        watched.betweenPolls();
        prepareToPoll();
    }

    private void prepareToPoll() {
        if (lanes != null) {
            Set<TopicPartition> paused = consumer.paused();
            lanes.prepareToPoll(partition -> subscription.pausedByApplication().contains(partition)
                    || (paused.contains(partition) && !lanes.isFull(partition)));
        }
    }

    public void pause(Collection<TopicPartition> partitions) {
        consumer.pause(partitions);
        subscription.pausedByApplication().addAll(partitions);
        prepareToPoll();
    }

    public void resume(Collection<TopicPartition> partitions) {
        consumer.resume(partitions);
        subscription.pausedByApplication().removeAll(partitions);
        prepareToPoll();
    }

    public void giveUp(Collection<TopicPartition> partitions) {
        if (lanes != null) {
            lanes.giveUp(partitions);
        }
    }

    private CommittedFilter.Passed<K, V> filter(List<ConsumerRecord<K, V>> polled) {
        return committed == null ? new CommittedFilter.Passed<>(polled, end(polled)) : committed.filter(polled);
    }

    private static long end(List<? extends ConsumerRecord<?, ?>> records) {
        return records.get(records.size() - 1).offset() + 1;
    }

    private void handOver(TopicPartition partition, List<ConsumerRecord<K, V>> polled, LaneIntake feed) {
        CommittedFilter.Passed<K, V> passed = filter(polled);
        if (feed.accept(partition, passed.records())) {
            feed.pass(partition, passed.end());
            if (passed.end() < end(polled)) {
                consumer.seek(partition, passed.end());
                subscription.retries().defer(partition, passed.end());
            }
        }
    }

    /** Returns the offset up to which the partition's records are settled. The partition waits at that one. */
    private long process(TopicPartition partition, List<ConsumerRecord<K, V>> polled) {
        CommittedFilter.Passed<K, V> passed = filter(polled);
        PollProcessor.Result stop = new PollProcessor(subscription, passed.records(), subscription.sharesTransactions())
                .processAll(
                        index -> subscription.call(passed.records().get(index)),
                        (failed, cause) -> subscription.retries().retryOrPark(failed.record(), cause));
        long next = stop == null ? passed.end() : stop.record().offset();
        if (next < end(polled)) {
            consumer.seek(partition, next);
            // After a failure the partition is paused already.
            if (stop == null || stop.failure() == null) {
                subscription.retries().defer(partition, next);
            }
        }
        return next;
    }

    private void commit(Map<TopicPartition, OffsetAndMetadata> offsets) {
        try {
            if (!offsets.isEmpty()) {
                consumer.commitSync(offsets);
            }
        } catch (CommitFailedException | RebalanceInProgressException | RetriableException e) {
            LOG.info("Offsets were not committed, so some records will come again as duplicates: {}", e.toString());
        }
    }

    @Override
    public void close() {
        if (lanes != null) {
            lanes.giveUpAll();
        }
        watched.beforeLeaving();

        if (committed != null) {
            committed.close();
        }
    }
}
