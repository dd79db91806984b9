package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Verdict;
import java.sql.Connection;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collections;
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

/**
 * Deduplication around a plain {@link Consumer}, with no Spring context. It seeks, pauses, parks and commits offsets;
 * the application subscribes, loops and closes its consumer.
 *
 * <p>Use it on the consumer's thread. The handler is also called on a background thread, to replay cases.
 */
public final class DeduplicatedConsumer<K, V> implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(DeduplicatedConsumer.class);

    private final Consumer<K, V> consumer;
    private final Deduplicator deduplicator;
    private final boolean ownsDeduplicator;
    private final boolean groupCommit;
    private final ConsumerFeed<K, V> feed;
    private final KafkaScope scope;
    private final @Nullable CommittedFilter committed;
    private final Setbacks setbacks = new Setbacks();
    private final Map<TopicPartition, Long> resumeAt = new HashMap<>();

    /** The application's work. Its writes on the connection commit together with the record of its success. */
    @FunctionalInterface
    public interface Handler<K, V> {
        void handle(ConsumerRecord<K, V> record, Connection connection) throws Exception;
    }

    /** Finds out what became of a doubtful attempt. Its writes commit only with {@link Verdict#happened()}. */
    @FunctionalInterface
    public interface Reconciler<K, V> {
        Verdict reconcile(ConsumerRecord<K, V> record, Connection connection) throws Exception;
    }

    DeduplicatedConsumer(
            ConsumerBuilder<K, V> builder, Deduplicator deduplicator, boolean owned, Handler<K, V> handler) {
        this.consumer = builder.consumer;
        this.deduplicator = deduplicator;
        this.ownsDeduplicator = owned;
        this.groupCommit = builder.groupCommit;
        this.feed = new ConsumerFeed<>(builder, handler, deduplicator);
        this.scope = feed.scope();
        this.committed = builder.client.choosesIsolation() ? null : new CommittedFilter(builder.client, feed.reader());
    }

    /**
     * Begins to describe a deduplicated consumer.
     *
     * @param settings those that the consumer was made with, to reach the same cluster and deserialise in the same way
     */
    public static <K, V> ConsumerBuilder<K, V> around(Consumer<K, V> consumer, Map<?, ?> settings) {
        return new ConsumerBuilder<>(consumer, settings);
    }

    /** Polls once and {@linkplain #process processes} what comes. A record that cannot be deserialised is parked. */
    public void poll(Duration timeout) {
        long now = System.nanoTime();
        long untilResume = resumeAt.values().stream()
                .mapToLong(at -> Math.max(0, at - now))
                .min()
                .orElse(Long.MAX_VALUE);
        ConsumerRecords<K, V> records;
        try {
            records = consumer.poll(Collections.min(List.of(timeout, Duration.ofNanos(untilResume))));
        } catch (RecordDeserializationException unreadable) {
            park(unreadable);
            records = ConsumerRecords.empty();
        }
        process(records);
    }

    /** Handles one poll's records and commits their offsets. Call it after every poll, also an empty one. */
    public void process(ConsumerRecords<K, V> records) {
        feed.noteTopics(consumer);
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        Deque<TopicPartition> untouched = new ArrayDeque<>(records.partitions());
        try {
            for (; !untouched.isEmpty(); untouched.remove()) {
                List<ConsumerRecord<K, V>> ofPartition = records.records(untouched.element());
                long next = processCommitted(ofPartition);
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
        resumeDuePartitions();
    }

    /** Returns the offset up to which one partition's records are settled. */
    private long processCommitted(List<ConsumerRecord<K, V>> records) {
        long end = records.get(records.size() - 1).offset() + 1;
        CommittedFilter.Passed<K, V> passed =
                committed == null ? new CommittedFilter.Passed<>(records, end) : committed.filter(records);
        int settled = process(passed.records());
        if (settled < passed.records().size()) {
            return passed.records().get(settled).offset();
        }
        if (passed.end() < end) {
            TopicPartition partition = Positions.partitionOf(records.get(0));
            pause(partition, passed.end(), setbacks.deferred(partition, passed.end()));
        }
        return passed.end();
    }

    /** Returns how many of one partition's records are settled. The partition waits at the next. */
    private int process(List<ConsumerRecord<K, V>> records) {
        int next = 0;
        while (next < records.size()) {
            List<ConsumerRecord<K, V>> rest = records.subList(next, records.size());
            for (Outcome<Object> outcome : groupCommit ? feed.deliverTogether(rest) : feed.deliverEach(rest)) {
                if (outcome.isSettled()) {
                    next++;
                    continue;
                }
                ConsumerRecord<K, V> record = records.get(next);
                Duration wait = outcome instanceof Outcome.Failed<Object> failed
                        ? setbacks.failed(
                                record, failed.cause(), false, scope.engine(), () -> feed.operationOrUnreadable(record))
                        : setbacks.deferred(Positions.partitionOf(record), record.offset());
                if (wait != null) {
                    pause(Positions.partitionOf(record), record.offset(), wait);
                    return next;
                }
                next++;
                break;
            }
        }
        return next;
    }

    private void park(RecordDeserializationException unreadable) {
        TopicPartition partition = unreadable.topicPartition();
        if (scope.park(feed, unreadable).isSettled()) {
            consumer.seek(partition, unreadable.offset() + 1);
            commit(Map.of(partition, new OffsetAndMetadata(unreadable.offset() + 1)));
        } else {
            pause(partition, unreadable.offset(), setbacks.deferred(partition, unreadable.offset()));
        }
    }

    private void pause(TopicPartition partition, long offset, Duration wait) {
        consumer.seek(partition, offset);
        consumer.pause(List.of(partition));
        resumeAt.put(partition, System.nanoTime() + wait.toNanos());
    }

    private void resumeDuePartitions() {
        long now = System.nanoTime();
        resumeAt.keySet().retainAll(consumer.assignment());
        List<TopicPartition> due = resumeAt.entrySet().stream()
                .filter(at -> now - at.getValue() >= 0)
                .map(Map.Entry::getKey)
                .toList();
        consumer.resume(due);
        due.forEach(resumeAt::remove);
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

    /** Stops the background work. The consumer stays open. */
    @Override
    public void close() {
        feed.close();
        if (committed != null) {
            committed.close();
        }
        if (ownsDeduplicator) {
            deduplicator.close();
        }
        scope.close();
    }
}
