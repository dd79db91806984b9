package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Failures;
import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.key.Position;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.kafka.listener.TimestampedException;

/** What happens to one container's deferred and failed records: a pause, another try, or a case. */
final class ContainerFailures {
    private static final Logger LOG = LoggerFactory.getLogger(ContainerFailures.class);
    private static final ThreadLocal<@Nullable ContainerFailures> HANDLING = new ThreadLocal<>();

    private final ContainerGuard guard;
    private final Pauses pauses;
    private final Setbacks setbacks = new Setbacks();
    // An error handler gets the raw record, and the key may need the converted one.
    private final Map<TopicPartition, Failed> lastFailed = new ConcurrentHashMap<>();

    private record Failed(Position position, KafkaScope scope, Operation operation) {
        boolean isOf(ConsumerRecord<?, ?> record) {
            return position.equals(Positions.of(record));
        }
    }

    ContainerFailures(ContainerGuard guard, Pauses pauses) {
        this.guard = guard;
        this.pauses = pauses;
    }

    /** A doubtful attempt's Kafka transaction must abort too. Its record then comes again, and is skipped. */
    boolean mustComeAgain(Outcome<Object> outcome) {
        return outcome instanceof Outcome.Deferred
                || (guard.isTransactional()
                        && outcome instanceof Outcome.Parked<Object> parked
                        && parked.cause() != null);
    }

    void remember(ConsumerRecord<?, ?> record, KafkaScope scope, Operation operation) {
        lastFailed.put(Positions.partitionOf(record), new Failed(Positions.of(record), scope, operation));
    }

    int nextTry(TopicPartition partition, long offset) {
        return setbacks.nextTry(partition, offset);
    }

    void defer(TopicPartition partition, long offset) {
        pauses.pause(guard.container().get(), partition, setbacks.deferred(partition, offset));
    }

    /** Spends one of the record's tries, and tells whether it is now parked. If not, its partition waits. */
    boolean retryOrPark(ConsumerRecord<?, ?> record, Exception failure) {
        Duration wait;
        try {
            Failed failed = recall(record);
            wait = setbacks.failed(
                    record,
                    cause(failure),
                    Unreadable.caused(failure),
                    failed.scope().engine(),
                    failed::operation);
        } catch (RuntimeException e) {
            // An error handler that throws before it has sought back lets the container pass over the rest of the poll.
            LOG.error("{} could not be parked: {}", Positions.of(record), Failures.outline(e));
            wait = setbacks.deferred(Positions.partitionOf(record), record.offset());
        }
        if (wait != null) {
            pauses.pause(guard.container().get(), Positions.partitionOf(record), wait);
        }
        return wait == null;
    }

    boolean park(ConsumerRecord<?, ?> record, Exception failure) {
        Failed failed = recall(record);
        return failed.scope().engine().park(failed.operation(), cause(failure)).isSettled();
    }

    boolean reachedListener(ConsumerRecord<?, ?> record) {
        Failed last = lastFailed.get(Positions.partitionOf(record));
        return last != null && last.isOf(record);
    }

    private Failed recall(ConsumerRecord<?, ?> record) {
        Failed last = lastFailed.remove(Positions.partitionOf(record));
        return last != null && last.isOf(record)
                ? last
                : new Failed(Positions.of(record), guard.firstScope(), guard.unreadable(record));
    }

    /** Spring's wrappers say only that a listener failed. */
    private static Throwable cause(Exception failure) {
        return Failures.chain(failure).stream()
                .filter(cause -> !(cause instanceof ListenerExecutionFailedException
                        || cause instanceof BatchListenerFailedException
                        || cause instanceof TimestampedException))
                .findFirst()
                .orElse(failure);
    }

    /** Runs the application's own error handling, during which a {@link ParkingRecoverer} can find this container. */
    <T> T whileHandling(Supplier<T> handling) {
        HANDLING.set(this);
        try {
            return handling.get();
        } finally {
            HANDLING.remove();
        }
    }

    void whileHandling(Runnable handling) {
        whileHandling(() -> {
            handling.run();
            return true;
        });
    }

    static @Nullable ContainerFailures beingHandled() {
        return HANDLING.get();
    }
}
