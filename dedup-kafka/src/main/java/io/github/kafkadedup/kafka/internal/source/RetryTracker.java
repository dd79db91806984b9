package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.source.RecordTries.Failed;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.jspecify.annotations.Nullable;

/** Keeps a subscription's partitions waiting at their deferred and failed records. */
public final class RetryTracker {
    private final Subscription subscription;
    // Of the record that each partition is waiting at.
    private final Map<TopicPartition, RecordTries> heads = new ConcurrentHashMap<>();
    // An error handler gets the raw record, and the key may need the converted one.
    private final Map<TopicPartition, Failed> lastFailed = new ConcurrentHashMap<>();

    RetryTracker(Subscription subscription) {
        this.subscription = subscription;
    }

    /** Pauses the partition, and spends no try. */
    public void defer(TopicPartition partition, long offset) {
        subscription.pauses().pause(partition, head(partition, offset).afterDeferral(outage()));
    }

    private Outage outage() {
        return subscription.firstScope().engine().outage();
    }

    /** Tells whether a record that fails now has no further try. */
    public boolean parksAtOnce() {
        return outage().phase() == Outage.Phase.PARKING;
    }

    /** Spends one of the record's tries, and tells whether it is now parked. If not, its partition waits. */
    public boolean retryOrPark(ConsumerRecord<?, ?> record, Throwable failure) {
        return retryOrPark(recall(record), failure);
    }

    private boolean retryOrPark(Failed failed, Throwable failure) {
        TopicPartition partition = Positions.partitionOf(failed.position());
        Duration wait = head(partition, failed.position().offset()).afterFailure(failed, failure);
        if (wait == null) {
            heads.remove(partition);
        } else {
            subscription.pauses().pause(partition, wait);
        }
        return wait == null;
    }

    /** Parks the record without another try, and tells whether it could. */
    public boolean park(ConsumerRecord<?, ?> record, Throwable failure) {
        TopicPartition partition = Positions.partitionOf(record);
        boolean parked = head(partition, record.offset()).park(recall(record), failure);
        if (parked) {
            heads.remove(partition);
        }
        return parked;
    }

    /** Returns the failure of a record that comes again only to be parked. */
    @Nullable
    Throwable unparkedFailure(ConsumerRecord<?, ?> record) {
        RecordTries head = heads.isEmpty() ? null : heads.get(Positions.partitionOf(record));
        return head != null && head.offset == record.offset() ? head.unparkedFailure() : null;
    }

    /** Deals with a record that failed inside the consumer's poll. Tells whether the consumer has moved past it. */
    public boolean retryOrPass(RecordDeserializationException unreadable, Consumer<?, ?> consumer) {
        boolean parked =
                retryOrPark(subscription.firstScope().operations().failedInPoll(subscription, unreadable), unreadable);
        consumer.seek(unreadable.topicPartition(), unreadable.offset() + (parked ? 1 : 0));
        return parked;
    }

    void remember(ConsumerRecord<?, ?> record, KafkaScope scope, Operation operation) {
        lastFailed.put(
                Positions.partitionOf(record), new Failed(Positions.of(record), scope.engine(), () -> operation, true));
    }

    public boolean reachedListener(ConsumerRecord<?, ?> record) {
        Failed last = lastFailed.get(Positions.partitionOf(record));
        return last != null && last.position().equals(Positions.of(record));
    }

    private Failed recall(ConsumerRecord<?, ?> record) {
        return reachedListener(record)
                ? requireNonNull(lastFailed.remove(Positions.partitionOf(record)))
                : subscription.firstScope().operations().failedOnItsWay(subscription, record);
    }

    public int nextTry(TopicPartition partition, long offset) {
        RecordTries head = heads.get(partition);
        return head != null && head.offset == offset ? head.nextTry() : 1;
    }

    private RecordTries head(TopicPartition partition, long offset) {
        return heads.compute(
                partition, (unused, head) -> head != null && head.offset == offset ? head : new RecordTries(offset));
    }
}
