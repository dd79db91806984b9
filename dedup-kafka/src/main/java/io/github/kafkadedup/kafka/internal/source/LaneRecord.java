package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.kafka.internal.lanes.LaneTask;
import io.github.kafkadedup.kafka.internal.lanes.PartitionBacklog;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.jspecify.annotations.Nullable;
import org.slf4j.MDC;

/** One live record on its way through the lanes. It stays in memory between its tries, where a poll's would be fetched again. */
final class LaneRecord implements LaneTask, RecordWork.Watcher {
    private static final Set<Outcome.Obstacle> IN_EVERY_RECORDS_WAY = EnumSet.of(
            Outcome.Obstacle.DATABASE_AWAY,
            Outcome.Obstacle.LOCK_AWAY,
            Outcome.Obstacle.OUTAGE,
            Outcome.Obstacle.STOPPING);

    private final Subscription subscription;
    private final KafkaScope scope;
    private final PartitionBacklog backlog;
    private final Object key;
    private final @Nullable Map<String, String> logContext;
    private final @Nullable RecordDeserializationException unreadable;
    private final RecordTries tries;
    private ConsumerRecord<Object, Object> record;
    private boolean mayHaveChanged;
    private boolean hasBegun;
    private volatile Runnable abandon = () -> {};

    private @Nullable Operation operation;
    private @Nullable Outcome<Object> outcome;

    /** With a failure of the poll, the record is only that one's envelope. */
    LaneRecord(
            Subscription subscription,
            PartitionBacklog backlog,
            ConsumerRecord<Object, Object> record,
            @Nullable RecordDeserializationException unreadable,
            @Nullable Map<String, String> logContext) {
        this.subscription = subscription;
        this.scope = subscription.firstScope();
        this.backlog = backlog;
        this.record = record;
        this.unreadable = unreadable;
        this.logContext = logContext;
        this.tries = new RecordTries(record.offset());
        this.key = requireNonNullElseGet(subject(), Object::new);
    }

    private @Nullable Object subject() {
        try {
            return scope.keys().subject(record, Positions.of(record), null);
        } catch (IllegalArgumentException keyHasNoBytes) {
            return record.key();
        }
    }

    int sizeOfValue() {
        ByteBuffer unread = unreadable == null ? null : unreadable.valueBuffer();
        return unread != null ? unread.remaining() : record.serializedValueSize();
    }

    @Override
    public Object key() {
        return key;
    }

    @Override
    public PartitionBacklog backlog() {
        return backlog;
    }

    @Override
    public @Nullable Operation forecast() {
        try {
            return scope.keys().forecast(record, Positions.of(record));
        } catch (RuntimeException | Error itsOwnRunReportsThis) {
            return null;
        }
    }

    @Override
    public void begins() {
        hasBegun = true;
    }

    @Override
    public void abandoned() {
        abandon.run();
    }

    @Override
    public End run(LookAhead look, Runnable abandon) {
        this.abandon = abandon;
        if (logContext != null) {
            MDC.setContextMap(logContext);
        }
        try {
            Throwable known = unreadable != null ? unreadable : tries.unparkedFailure();
            return known != null ? afterFailure(known) : tryOnce(look);
        } finally {
            MDC.clear();
        }
    }

    private End tryOnce(LookAhead look) {
        End unusable = mayHaveChanged ? readAgain() : null;
        if (unusable != null) {
            return unusable;
        }
        operation = null;
        outcome = null;
        Throwable failure;
        try {
            Unreadable.throwIfFlagged(record);
            failure = subscription.runDetached(record, tries.nextTry(), false, call -> deliver(call, look));
        } catch (RuntimeException | Error e) {
            failure = e;
        }
        if (outcome instanceof Outcome.Deferred<Object> deferred) {
            Kind kind = IN_EVERY_RECORDS_WAY.contains(deferred.obstacle()) ? Kind.ALL_WAIT : Kind.KEY_WAITS;
            return new End(kind, tries.afterDeferral(scope.engine().outage()));
        }
        if (failure != null) {
            return failure instanceof Nacked nack ? new End(Kind.KEY_WAITS, nack.sleep) : afterFailure(failure);
        }
        return outcome == null || outcome instanceof Outcome.Ran || outcome instanceof Outcome.Duplicate
                ? End.DONE
                : End.DISPOSED_OF;
    }

    private Outcome<Object> deliver(Received call, LookAhead look) {
        Operation derived = scope.operations().of(subscription, call.record(), call.payload());
        RecordWork work = new RecordWork(subscription, List.of(call), List.of(derived), this);
        hasBegun = false;
        operation = derived;
        Outcome<Object> result = look.deliver(derived, work);
        outcome = result;
        if (result instanceof Outcome.Ran) {
            subscription.noteSurvived(record);
        } else if (!Engine.isSettled(result)) {
            mayHaveChanged = hasBegun && !(record.value() instanceof String) && !work.canRunAgain(0);
        }
        return result;
    }

    /** A rollback does not undo what the listener did to its payload. Returns null once the record is as it arrived. */
    private @Nullable End readAgain() {
        Position position = Positions.of(record);
        try {
            Original original = subscription.original(position);
            if (original.kept().hasBytes()) {
                record = subscription.receive(position, original);
                mayHaveChanged = false;
                return null;
            }
            Throwable why = outcome instanceof Outcome.Failed<Object> failed
                    ? failed.cause()
                    : new IllegalStateException("The listener may have changed the record, which cannot be read again");
            if (tries.park(failed(), why)) {
                return End.DISPOSED_OF;
            }
        } catch (RuntimeException brokerOrRegistryIsAway) {
            // It spends no try on that.
        }
        return new End(Kind.KEY_WAITS, tries.afterDeferral(scope.engine().outage()));
    }

    private End afterFailure(Throwable failure) {
        Duration wait = tries.afterFailure(failed(), failure);
        return wait == null ? End.DISPOSED_OF : new End(Kind.KEY_WAITS, wait);
    }

    private RecordTries.Failed failed() {
        Operation reached = operation;
        if (reached != null) {
            return new RecordTries.Failed(Positions.of(record), scope.engine(), () -> reached, true);
        }
        return unreadable != null
                ? scope.operations().failedInPoll(subscription, unreadable)
                : scope.operations().failedOnItsWay(subscription, record);
    }
}
