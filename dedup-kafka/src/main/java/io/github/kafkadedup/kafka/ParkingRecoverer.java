package io.github.kafkadedup.kafka;

import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.source.RetryTracker;
import io.github.kafkadedup.kafka.internal.spring.errors.OwnErrorHandling;
import io.github.kafkadedup.kafka.internal.spring.listening.Wrappers;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.listener.ConsumerRecordRecoverer;
import org.springframework.util.Assert;

/**
 * Parks a record as FAILED when the application's own error handler gives up on it. It is a bean:
 *
 * <pre>{@code
 * new DefaultErrorHandler(parkingRecoverer, new FixedBackOff(1000, 3))
 * }</pre>
 */
public final class ParkingRecoverer implements ConsumerRecordRecoverer {
    ParkingRecoverer() {}

    /** Throws if the record cannot be parked just now, or is not a deduplicated listener's, so that it comes again. */
    @Override
    public void accept(ConsumerRecord<?, ?> record, Exception failure) {
        RetryTracker retries = OwnErrorHandling.current();
        Assert.state(
                retries != null,
                "Only a @Deduplicated listener's records can be parked. For an error handler"
                        + " that other listeners share, use parkingRecoverer.orElse(...)");
        Assert.state(
                retries.park(record, Wrappers.cause(failure)),
                () -> Positions.of(record) + " cannot be parked just now");
    }

    /** Returns a recoverer that parks the records of deduplicated listeners, and hands all others on. */
    public ConsumerRecordRecoverer orElse(ConsumerRecordRecoverer forOtherListeners) {
        return (record, failure) ->
                (OwnErrorHandling.current() != null ? this : forOtherListeners).accept(record, failure);
    }
}
