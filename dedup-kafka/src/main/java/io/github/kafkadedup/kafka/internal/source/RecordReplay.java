package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Replay;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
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

    /** It stops in front of a record that cannot be read, which then runs alone and meets that failure again. */
    static void together(
            Subscription subscription,
            List<Position> positions,
            List<Original> originals,
            BiConsumer<List<Operation>, Work> run) {
        List<ConsumerRecord<Object, Object>> records = new ArrayList<>();
        untilFailure(positions.size(), index -> {
            ConsumerRecord<Object, Object> record =
                    subscription.receive(positions.get(index).inTopic(), originals.get(index));
            Unreadable.throwIfFlagged(record);
            records.add(record);
        });
        if (records.isEmpty()) {
            return;
        }
        subscription.receiveDetached(records, receiver -> {
            RecordWork work = new RecordWork(subscription, new ArrayList<>(), new ArrayList<>());
            untilFailure(records.size(), index -> {
                Received call = requireNonNull(receiver.apply(index), "The application has left it out");
                work.operations().add(call.scope().operations().of(subscription, call.record(), call.payload()));
                work.calls().add(call);
            });
            if (!work.calls().isEmpty()) {
                run.accept(work.operations(), work);
            }
        });
    }

    private static void untilFailure(int count, IntConsumer step) {
        try {
            IntStream.range(0, count).forEach(step);
        } catch (RuntimeException | Error e) {
            LOG.debug("A stored record will run alone: {}", Failures.outline(e));
        }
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
