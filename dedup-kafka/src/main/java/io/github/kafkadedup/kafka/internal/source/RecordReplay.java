package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Replay;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes a case's record into the application, and finds out what came of it, whatever the application swallows. */
final class RecordReplay {
    private static final Logger LOG = LoggerFactory.getLogger(RecordReplay.class);

    private final Subscription subscription;
    private final Replay replay;
    private @Nullable Outcome<Object> outcome;

    RecordReplay(Subscription subscription, Replay replay) {
        this.subscription = subscription;
        this.replay = replay;
    }

    Outcome<Object> run(Position position) {
        Throwable failure;
        try {
            ConsumerRecord<Object, Object> record = subscription.receive(position, replay.original());
            Unreadable.throwIfFlagged(record);
            failure = subscription.runDetached(record, 1, true, this::deliver);
        } catch (RuntimeException | Error e) {
            failure = e;
        }
        if (failure != null && outcome instanceof Outcome.Ran) {
            LOG.error(
                    "Scope {}: {} has succeeded, but what follows the listener, such as its reply, failed: {}",
                    replay.scope(),
                    position,
                    Failures.outline(failure));
        }
        String notReached =
                "The record did not reach the listener: a filter, an interceptor or an error handler took it";
        return outcome != null
                ? outcome
                : new Outcome.Failed<>(requireNonNullElseGet(failure, () -> new IllegalStateException(notReached)));
    }

    private Outcome<Object> deliver(Received call) {
        Operation derived = call.scope().operations().of(subscription, call.record(), call.payload());
        Engine engine = call.scope().engine();
        Work work = new RecordWork(subscription, List.of(call), List.of(derived));
        if (engine.action().name().equals(replay.scope())) {
            outcome = replay.run().apply(derived, work);
            return outcome;
        }
        // It could not be read when it was parked, and turns out to belong to another method's scope.
        Operation asLive = Operation.ofRecord(
                        derived.key(),
                        derived.fingerprint(),
                        replay.position(),
                        derived.order(),
                        derived.messageId(),
                        replay::original)
                .ofTenant(derived.tenant());
        Outcome<Object> there = engine.deliver(asLive, work);
        outcome = Engine.isSettled(there) ? new Outcome.Duplicate<>(null, false) : there;
        return there;
    }
}
