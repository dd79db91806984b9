package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What happens to one subscription's deferred and failed records: a pause, another try, or a case. */
public final class RetryTracker {
    private static final Logger LOG = LoggerFactory.getLogger(RetryTracker.class);
    private static final RetryPolicy DEFERRALS = new RetryPolicy(1, Duration.ofMillis(50), Duration.ofSeconds(2));

    private final Subscription subscription;
    private final Map<TopicPartition, Head> heads = new ConcurrentHashMap<>();
    // An error handler gets the raw record, and the key may need the converted one.
    private final Map<TopicPartition, Failed> lastFailed = new ConcurrentHashMap<>();

    /** The record that a partition is waiting at. */
    private static final class Head {
        final long offset;
        int deferrals;
        int failures;

        Head(long offset) {
            this.offset = offset;
        }
    }

    private record Failed(Position position, KafkaScope scope, Operation operation) {}

    RetryTracker(Subscription subscription) {
        this.subscription = subscription;
    }

    /** Pauses the partition, for longer each time, and spends no try. */
    public void defer(TopicPartition partition, long offset) {
        subscription.pauses().pause(partition, DEFERRALS.waitAfter(++head(partition, offset).deferrals));
    }

    /** Spends one of the record's tries, and tells whether it is now parked. If not, its partition waits. */
    public boolean retryOrPark(ConsumerRecord<?, ?> record, Throwable failure) {
        TopicPartition partition = Positions.partitionOf(record);
        try {
            Failed failed = recall(record);
            Engine engine = failed.scope().engine();
            int failures = ++head(partition, record.offset()).failures;
            if (failures <= engine.retryPolicy().tries()) {
                LOG.warn(
                        "Scope {}: {} failed on try {}: {}",
                        engine.action().name(),
                        failed.position(),
                        failures,
                        Failures.outline(failure));
            }
            Duration wait =
                    Unreadable.caused(failure) ? null : engine.retryPolicy().after(failures);
            if (wait != null) {
                subscription.pauses().pause(partition, wait);
                return false;
            }
            if (Engine.isSettled(engine.park(failed.operation(), failure))) {
                heads.remove(partition);
                return true;
            }
        } catch (RuntimeException e) {
            // An error handler that throws before it has sought back lets the container pass over the rest of the poll.
            LOG.error("{} could not be parked: {}", Positions.of(record), Failures.outline(e));
        }
        defer(partition, record.offset());
        return false;
    }

    /** Parks the record without another try, and tells whether it could. */
    public boolean park(ConsumerRecord<?, ?> record, Throwable failure) {
        Failed failed = recall(record);
        return Engine.isSettled(failed.scope().engine().park(failed.operation(), failure));
    }

    /** Parks a record that failed inside the consumer's poll, and moves the consumer past it. Tells whether it could. */
    public boolean parkAndPass(RecordDeserializationException unreadable, Consumer<?, ?> consumer) {
        boolean parked = Engine.isSettled(subscription.firstScope().park(subscription, unreadable));
        consumer.seek(unreadable.topicPartition(), unreadable.offset() + (parked ? 1 : 0));
        if (!parked) {
            defer(unreadable.topicPartition(), unreadable.offset());
        }
        return parked;
    }

    void remember(ConsumerRecord<?, ?> record, KafkaScope scope, Operation operation) {
        lastFailed.put(Positions.partitionOf(record), new Failed(Positions.of(record), scope, operation));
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
        Position first = subscription.firstPosition(record);
        return new Failed(
                Positions.of(record), scope, scope.unreadable(record, first, () -> subscription.original(record)));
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
