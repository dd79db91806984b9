package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.kafka.internal.lanes.PartitionBacklog;
import io.github.kafkadedup.kafka.internal.lanes.RecordFeed;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;

/**
 * Connects one consumer with its scope's lanes: it hands records over, pauses the partitions that have enough in memory, and
 * commits what is settled. It is for the consumer's thread.
 */
public final class LaneIntake {
    /** Only between two polls can an offset be committed, or a partition resumed. */
    public static final Duration LONGEST_POLL = Duration.ofMillis(50);

    private static final Logger LOG = LoggerFactory.getLogger(LaneIntake.class);

    private static final long OBJECTS_OF_A_RECORD = 1000;
    /** Work that takes longer goes on. Its claim keeps the partition's next owner waiting at its key. */
    private static final Duration PATIENCE = Duration.ofSeconds(30);

    private final Subscription subscription;
    private final Consumer<?, ?> consumer;
    private final boolean hasGroup;
    private final RecordFeed lanes;
    private final Map<TopicPartition, PartitionBacklog> backlogs = new HashMap<>();
    private final Map<TopicPartition, OffsetAndMetadata> committed = new HashMap<>();
    private final Set<TopicPartition> full = new HashSet<>();
    private boolean committing;

    public LaneIntake(Subscription subscription, Consumer<?, ?> consumer, boolean hasGroup) {
        this.subscription = subscription;
        this.consumer = consumer;
        this.hasGroup = hasGroup;
        this.lanes = subscription.firstScope().lanes();
    }

    /** Takes some records of one partition, and tells whether it has all. If not, the partition waits at the first other. */
    @SuppressWarnings("unchecked")
    public boolean accept(TopicPartition partition, List<? extends ConsumerRecord<?, ?>> records) {
        PartitionBacklog backlog = backlog(partition);
        lanes.setPaused(backlog, false);
        Map<String, String> logContext = MDC.getCopyOfContextMap();
        List<LaneRecord> tasks = new ArrayList<>(records.size());
        int taken = 0;
        try {
            for (; taken < records.size(); taken++) {
                ConsumerRecord<Object, Object> record = (ConsumerRecord<Object, Object>) records.get(taken);
                // In the lanes it would take the memory, or its key's turn, from the lost records that it waits for.
                if (subscription.firstScope().engine().losses().mustWait(Positions.of(record))) {
                    subscription.retries().defer(partition, record.offset());
                    return false;
                }
                RuntimeException unread = Unreadable.flagThatMayPass(record);
                if (unread == null) {
                    tasks.add(enter(new LaneRecord(subscription, backlog, record, null, logContext), record));
                } else if (!mayParkHere(partition, record.offset())
                        || !subscription.retries().retryOrPark(record, unread)) {
                    return false;
                }
                backlog.reach(new OffsetAndMetadata(record.offset() + 1, record.leaderEpoch(), ""));
            }
            return true;
        } finally {
            if (taken < records.size()) {
                consumer.seek(partition, records.get(taken).offset());
            }
            lanes.add(tasks);
        }
    }

    /** Takes a record that has failed inside the consumer's poll. */
    public void accept(RecordDeserializationException unreadable) {
        TopicPartition partition = unreadable.topicPartition();
        long next = unreadable.offset() + 1;
        consumer.seek(partition, unreadable.offset());
        ConsumerRecord<Object, Object> envelope = Unreadable.forGood(unreadable) ? envelope(unreadable) : null;
        if (envelope != null) {
            lanes.add(List.of(
                    enter(new LaneRecord(subscription, backlog(partition), envelope, unreadable, null), envelope)));
            consumer.seek(partition, next);
            pass(partition, next);
        } else if (mayParkHere(partition, unreadable.offset())
                && subscription.retries().retryOrPass(unreadable, consumer)) {
            pass(partition, next);
        }
    }

    private @Nullable ConsumerRecord<Object, Object> envelope(RecordDeserializationException unreadable) {
        try {
            ConsumerRecord<Object, Object> envelope =
                    subscription.decodeEnvelope(Positions.of(unreadable), Subscription.asOriginal(unreadable));
            return Unreadable.flagThatMayPass(envelope) == null ? envelope : null;
        } catch (RuntimeException keyMayBeReadLater) {
            return null;
        }
    }

    /** Otherwise the partition waits. A case that is opened ahead of its turn would hold earlier records behind it. */
    private boolean mayParkHere(TopicPartition partition, long offset) {
        boolean allSettled = backlog(partition).bytes() == 0;
        if (!allSettled) {
            subscription.retries().defer(partition, offset);
        }
        return allSettled;
    }

    /** Lets the offsets pass the markers of Kafka transactions, which would otherwise show as lag. */
    public void passTransactionMarkers() {
        Set<TopicPartition> assigned = consumer.assignment();
        backlogs.forEach((partition, backlog) -> {
            OffsetAndMetadata settled = backlog.settledUpTo();
            try {
                long position = assigned.contains(partition) ? consumer.position(partition, Duration.ZERO) : 0;
                if (backlog.bytes() == 0 && settled != null && position > settled.offset()) {
                    pass(partition, position);
                }
            } catch (org.apache.kafka.common.errors.TimeoutException notKnownYet) {
                // The next poll finds the position.
            }
        });
    }

    /** Notes that nothing more will come from in front of this offset. */
    public void pass(TopicPartition partition, long next) {
        backlog(partition).reach(new OffsetAndMetadata(next));
    }

    private PartitionBacklog backlog(TopicPartition partition) {
        return backlogs.computeIfAbsent(partition, unused -> new PartitionBacklog());
    }

    private static LaneRecord enter(LaneRecord task, ConsumerRecord<?, ?> record) {
        long size = OBJECTS_OF_A_RECORD + record.serializedKeySize() + task.sizeOfValue();
        for (Header header : record.headers()) {
            size += header.key().length() + (header.value() == null ? 0 : header.value().length);
        }
        task.backlog().add(task, new OffsetAndMetadata(record.offset(), record.leaderEpoch(), ""), size);
        return task;
    }

    /**
     * Called before each poll.
     *
     * @param pausedByApplication tells of a partition whether somebody else wants it paused
     */
    public void prepareToPoll(Predicate<TopicPartition> pausedByApplication) {
        Set<TopicPartition> assigned = consumer.assignment();
        full.retainAll(assigned);
        var unused = drop(
                backlogs.keySet().stream()
                        .filter(partition -> !assigned.contains(partition))
                        .toList(),
                Duration.ZERO);
        long memory = subscription.firstScope().memoryOfLanes() / subscription.concurrency();
        long share = memory / Math.max(1, backlogs.size());
        int enough = 2000 + 10 * subscription.firstScope().engine().parallelism();
        // Each poll may add to a partition's share, which with many partitions adds up.
        boolean allFull = lanes.waiting() > enough
                || backlogs.values().stream().mapToLong(PartitionBacklog::bytes).sum() > 2 * memory;
        for (TopicPartition partition : assigned) {
            PartitionBacklog backlog = backlogs.get(partition);
            long bytes = backlog == null ? 0 : backlog.bytes();
            if (bytes == 0 && !allFull && !full.contains(partition)) {
                continue;
            }
            boolean paused = pausedByApplication.test(partition);
            if (backlog != null) {
                lanes.setPaused(backlog, paused && !subscription.pauses().isOurs(partition));
            }
            if (allFull || bytes > share) {
                pause(partition, paused);
            } else if (bytes <= share / 2 && !paused && full.remove(partition)) {
                consumer.resume(List.of(partition));
            }
        }
        commitSoon();
    }

    private void pause(TopicPartition partition, boolean pausedByOthers) {
        if (!pausedByOthers) {
            full.add(partition);
            consumer.pause(List.of(partition));
        }
    }

    /** Tells whether records are in the lanes, or have offsets that are not yet committed. */
    public boolean hasRecords() {
        return backlogs.values().stream().anyMatch(backlog -> backlog.bytes() > 0)
                || !full.isEmpty()
                || !uncommitted(backlogs).isEmpty();
    }

    /** Returns the offset of the partition's first record that is still in the lanes, or the greatest there is. */
    long firstUnsettled(TopicPartition partition) {
        PartitionBacklog backlog = backlogs.get(partition);
        return backlog == null || backlog.bytes() == 0
                ? Long.MAX_VALUE
                : requireNonNull(backlog.settledUpTo()).offset();
    }

    /** Tells whether the partition is paused here, for want of room. */
    public boolean isFull(TopicPartition partition) {
        return full.contains(partition);
    }

    private void commitSoon() {
        Map<TopicPartition, OffsetAndMetadata> offsets = committing ? Map.of() : uncommitted(backlogs);
        if (!offsets.isEmpty()) {
            committing = true;
            try {
                consumer.commitAsync(offsets, (sent, failure) -> {
                    committing = false;
                    if (failure == null) {
                        committed.putAll(offsets);
                    }
                });
            } catch (RuntimeException e) {
                committing = false;
                throw e;
            }
        }
    }

    private Map<TopicPartition, OffsetAndMetadata> uncommitted(Map<TopicPartition, PartitionBacklog> of) {
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        of.forEach((partition, backlog) -> {
            OffsetAndMetadata settled = backlog.settledUpTo();
            if (hasGroup && settled != null && !settled.equals(committed.get(partition))) {
                offsets.put(partition, settled);
            }
        });
        return offsets;
    }

    /** Starts no more of the partitions' records, lets the running ones finish, and commits. */
    public void giveUp(Collection<TopicPartition> partitions) {
        Map<TopicPartition, OffsetAndMetadata> offsets = uncommitted(drop(partitions, PATIENCE));
        try {
            if (!offsets.isEmpty()) {
                commitNow(offsets);
            }
        } catch (KafkaException | IllegalStateException e) {
            LOG.info("Offsets were not committed, so some records will come again as duplicates: {}", e.toString());
        }
    }

    private void commitNow(Map<TopicPartition, OffsetAndMetadata> offsets) {
        try {
            consumer.commitSync(offsets);
        } catch (WakeupException meantForAPoll) {
            consumer.commitSync(offsets);
        }
    }

    /** Also seeks back to what has not run. A consumer that polls once more would otherwise commit past that. */
    public void giveUpAll() {
        Map<TopicPartition, PartitionBacklog> all = Map.copyOf(backlogs);
        giveUp(all.keySet());
        try {
            for (TopicPartition partition : consumer.assignment()) {
                PartitionBacklog backlog = all.get(partition);
                if (backlog != null && backlog.bytes() > 0) {
                    consumer.seek(
                            partition, requireNonNull(backlog.settledUpTo()).offset());
                }
            }
        } catch (IllegalStateException closedAlready) {
            // Then it polls no more.
        }
    }

    /** For a consumer that is closed. */
    public void dropAll() {
        var unused = drop(List.copyOf(backlogs.keySet()), PATIENCE);
    }

    private Map<TopicPartition, PartitionBacklog> drop(Collection<TopicPartition> partitions, Duration patience) {
        Map<TopicPartition, PartitionBacklog> dropped = new HashMap<>();
        for (TopicPartition partition : partitions) {
            committed.remove(partition);
            Optional.ofNullable(backlogs.remove(partition)).ifPresent(backlog -> dropped.put(partition, backlog));
        }
        if (!dropped.isEmpty()) {
            lanes.drop(Set.copyOf(dropped.values()), patience);
        }
        return dropped;
    }
}
