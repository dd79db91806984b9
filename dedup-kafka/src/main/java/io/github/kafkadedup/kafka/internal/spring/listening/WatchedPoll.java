package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import io.github.kafkadedup.kafka.internal.source.PollProcessor;
import io.github.kafkadedup.kafka.internal.source.Subscription;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/** The poll that this thread's container is handing to a record listener. A container shows its listener one record at a time. */
public final class WatchedPoll {
    private static final ThreadLocal<@Nullable WatchedPoll> CURRENT = new ThreadLocal<>();

    final List<ConsumerRecord<?, ?>> records;
    /** What the listener has acknowledged for records that ran ahead of their turn, in a group. */
    final Map<Integer, HeldAck> acks = new HashMap<>();
    /** The record whose turn it is. */
    int index;

    /** Whether a failure has come out of the listener, or of the adapters in front of it. */
    boolean listenerFailed;

    private @Nullable PollProcessor processor;
    private @Nullable Boolean hasFlags;

    private WatchedPoll(List<ConsumerRecord<?, ?>> records) {
        this.records = records;
    }

    static void begin(List<ConsumerRecord<?, ?>> records) {
        if (!records.isEmpty()) {
            end();
            CURRENT.set(new WatchedPoll(records));
        }
    }

    static void end() {
        WatchedPoll poll = CURRENT.get();
        if (poll != null && poll.processor != null) {
            poll.processor.forget();
        }
        CURRENT.remove();
    }

    /**
     * Tells whether the failure in hand is the container's, for a record that an {@code ErrorHandlingDeserializer} has
     * flagged. Such a record never comes to the listener.
     */
    public static boolean hasFailedInContainer() {
        WatchedPoll poll = CURRENT.get();
        if (poll == null || poll.listenerFailed) {
            return false;
        }
        poll.hasFlags = requireNonNullElseGet(poll.hasFlags, () -> Unreadable.areFlaggedForGood(poll.records));
        return poll.hasFlags;
    }

    /** Moves on to the record. One that the poll does not have becomes a poll of its own. */
    static WatchedPoll at(ConsumerRecord<?, ?> record) {
        WatchedPoll poll = CURRENT.get();
        for (; poll != null && poll.index < poll.records.size(); poll.index++) {
            if (Positions.same(poll.records.get(poll.index), record)) {
                return poll;
            }
        }
        begin(List.of(record));
        return requireNonNull(CURRENT.get());
    }

    PollProcessor processor(Subscription subscription, boolean together) {
        if (processor == null) {
            processor = new PollProcessor(subscription, records, together);
        }
        return processor;
    }
}
