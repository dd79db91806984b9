package io.github.kafkadedup.kafka.internal.plain;

import io.github.kafkadedup.kafka.internal.source.PollProcessor;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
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

    private final Consumer<K, V> consumer;
    private final ConsumerSubscription<K, V> subscription;
    private final boolean groupCommit;
    private final @Nullable CommittedFilter committed;

    public ConsumerLoop(Consumer<K, V> consumer, ConsumerSubscription<K, V> subscription, boolean groupCommit) {
        this.consumer = consumer;
        this.subscription = subscription;
        this.groupCommit = groupCommit;
        this.committed = subscription.client().choosesIsolation()
                ? null
                : new CommittedFilter(subscription.client(), subscription.reader());
    }

    public ConsumerRecords<K, V> poll(Duration timeout) {
        try {
            return consumer.poll(subscription.pauses().untilNextResume(timeout));
        } catch (RecordDeserializationException unreadable) {
            if (subscription.retries().retryOrPass(unreadable, consumer)) {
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
    }

    /** Returns the offset up to which the partition's records are settled. The partition waits at that one. */
    private long process(TopicPartition partition, List<ConsumerRecord<K, V>> polled) {
        long end = polled.get(polled.size() - 1).offset() + 1;
        CommittedFilter.Passed<K, V> passed =
                committed == null ? new CommittedFilter.Passed<>(polled, end) : committed.filter(polled);
        PollProcessor.Result stop = new PollProcessor(subscription, passed.records(), groupCommit)
                .processAll(
                        index -> subscription.call(passed.records().get(index)),
                        (failed, cause) -> subscription.retries().retryOrPark(failed.record(), cause));
        long next = stop == null ? passed.end() : stop.record().offset();
        if (next < end) {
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
        subscription.close();
        if (committed != null) {
            committed.close();
        }
    }
}
