package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What happens to one subscription's deferred and failed records: a pause, another try, or a case. */
public final class RetryTracker {
    private static final Logger LOG = LoggerFactory.getLogger(RetryTracker.class);
    private static final RetryPolicy DEFERRALS = RetryPolicy.waits(Duration.ofMillis(50), Duration.ofSeconds(2));
    private static final Duration LONGEST_IN_OUTAGE = Duration.ofSeconds(1);

    private final Subscription subscription;
    private final Map<TopicPartition, Head> heads = new ConcurrentHashMap<>();
    // An error handler gets the raw record, and the key may need the converted one.
    private final Map<TopicPartition, Failed> lastFailed = new ConcurrentHashMap<>();

    /** The record that a partition is waiting at. */
    private static final class Head {
        final long offset;
        int deferrals;
        int failures;
        /** The failure that it could not be parked for. */
        @Nullable
        Throwable unparked;

        Head(long offset) {
            this.offset = offset;
        }
    }

    /** A record that has failed, and whether it got as far as the engine. */
    private record Failed(Position position, KafkaScope scope, Supplier<Operation> operation, boolean reachedEngine) {}

    RetryTracker(Subscription subscription) {
        this.subscription = subscription;
    }

    /** Pauses the partition, for longer each time or until the next probe, and spends no try. */
    public void defer(TopicPartition partition, long offset) {
        Duration untilProbe = subscription.firstScope().engine().outage().untilProbe();
        // Not longer in an outage, so that the partition goes on soon after another's probe has succeeded.
        Duration wait = untilProbe.isZero()
                ? DEFERRALS.waitAfter(++head(partition, offset).deferrals)
                : Collections.min(List.of(untilProbe, LONGEST_IN_OUTAGE));
        subscription.pauses().pause(partition, wait);
    }

    /** Tells whether a record that fails now has no further try. */
    public boolean parksAtOnce() {
        return subscription.firstScope().engine().outage().phase() == Outage.Phase.PARKING;
    }

    /** Spends one of the record's tries, and tells whether it is now parked. If not, its partition waits. */
    public boolean retryOrPark(ConsumerRecord<?, ?> record, Throwable failure) {
        return retryOrPark(recall(record), failure);
    }

    private boolean retryOrPark(Failed failed, Throwable failure) {
        TopicPartition partition = Positions.partitionOf(failed.position());
        long offset = failed.position().offset();
        try {
            Duration wait = nextWait(failed, head(partition, offset), failure);
            if (wait != null) {
                subscription.pauses().pause(partition, wait);
                return false;
            }
            if (park(failed, failure)) {
                return true;
            }
        } catch (RuntimeException e) {
            // An error handler that throws before it has sought back lets the container pass over the rest of the poll.
            if (head(partition, offset).deferrals == 0) {
                LOG.warn("{} cannot be parked yet: {}", failed.position(), Failures.outline(e));
            }
        }
        defer(partition, offset);
        return false;
    }

    /** Returns null if the record is to be parked. */
    private static @Nullable Duration nextWait(Failed failed, Head head, Throwable failure) {
        if (Unreadable.forGood(failure) || (head.unparked != null && failed.reachedEngine())) {
            return null;
        }
        Engine engine = failed.scope().engine();
        Outage outage = engine.outage();
        UUID record = Key.ofPosition(engine.action().name(), failed.position().toString())
                .hash();
        if (!failed.reachedEngine() && !outage.noteFailureToRead(record)) {
            return outage.untilProbe();
        }
        RetryPolicy retry = engine.retryPolicy();
        return switch (outage.phase()) {
            case WAITING -> Collections.min(List.of(retry.waitAfter(1), LONGEST_IN_OUTAGE));
            case PARKING -> null;
            case NONE -> {
                if (++head.failures <= retry.tries()) {
                    LOG.warn(
                            "Scope {}: {} failed on try {}: {}",
                            engine.action().name(),
                            failed.position(),
                            head.failures,
                            Failures.outline(failure));
                }
                yield retry.after(head.failures);
            }
        };
    }

    /** Parks the record without another try, and tells whether it could. */
    public boolean park(ConsumerRecord<?, ?> record, Throwable failure) {
        return park(recall(record), failure);
    }

    private boolean park(Failed failed, Throwable failure) {
        TopicPartition partition = Positions.partitionOf(failed.position());
        boolean parked =
                Engine.isSettled(failed.scope().engine().park(failed.operation().get(), failure));
        if (parked) {
            heads.remove(partition);
        } else if (failed.reachedEngine()) {
            head(partition, failed.position().offset()).unparked = failure;
        }
        return parked;
    }

    /**
     * Returns the failure of a record that comes again only to be parked. It must not run: a statement that the driver
     * gave up on keeps its claim locked in the server for a while, so parking would fail after every run.
     */
    @Nullable
    Throwable unparkedFailure(ConsumerRecord<?, ?> record) {
        Head head = heads.isEmpty() ? null : heads.get(Positions.partitionOf(record));
        return head != null && head.offset == record.offset() ? head.unparked : null;
    }

    /** Deals with a record that failed inside the consumer's poll. Tells whether the consumer has moved past it. */
    public boolean retryOrPass(RecordDeserializationException unreadable, Consumer<?, ?> consumer) {
        TopicPartition partition = unreadable.topicPartition();
        Position position =
                new Position(partition.topic(), partition.partition(), unreadable.offset(), unreadable.timestamp());
        KafkaScope scope = subscription.firstScope();
        boolean parked = retryOrPark(
                new Failed(position, scope, () -> scope.unreadable(subscription, position, unreadable), false),
                unreadable);
        consumer.seek(partition, unreadable.offset() + (parked ? 1 : 0));
        return parked;
    }

    void remember(ConsumerRecord<?, ?> record, KafkaScope scope, Operation operation) {
        lastFailed.put(Positions.partitionOf(record), new Failed(Positions.of(record), scope, () -> operation, true));
    }

    public boolean reachedListener(ConsumerRecord<?, ?> record) {
        Failed last = lastFailed.get(Positions.partitionOf(record));
        return last != null && last.position().equals(Positions.of(record));
    }

    private Failed recall(ConsumerRecord<?, ?> record) {
        if (reachedListener(record)) {
            return requireNonNull(lastFailed.remove(Positions.partitionOf(record)));
        }
        KafkaScope scope = subscription.firstScope();
        Supplier<Operation> operation =
                () -> scope.unreadable(record, subscription.firstPosition(record), () -> subscription.original(record));
        return new Failed(Positions.of(record), scope, operation, false);
    }

    public int nextTry(TopicPartition partition, long offset) {
        Head head = heads.get(partition);
        return head != null && head.offset == offset ? head.failures + 1 : 1;
    }

    private Head head(TopicPartition partition, long offset) {
        return heads.compute(
                partition, (unused, head) -> head != null && head.offset == offset ? head : new Head(offset));
    }
}
