package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.Tries;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One record's deferrals and failures, and what follows each: a wait, or a case. */
final class RecordTries {
    private static final Logger LOG = LoggerFactory.getLogger(RecordTries.class);
    private static final RetryPolicy DEFERRALS = RetryPolicy.waits(Duration.ofMillis(50), Duration.ofSeconds(2));
    private static final Duration LONGEST_IN_OUTAGE = Duration.ofSeconds(1);

    final long offset;
    private int deferrals;
    private @Nullable Tries tries;
    private @Nullable Throwable unparked;

    /** A record that has failed, and whether it got as far as the engine. */
    record Failed(Position position, Engine engine, Supplier<Operation> operation, boolean reachedEngine) {}

    RecordTries(long offset) {
        this.offset = offset;
    }

    int nextTry() {
        return tries == null ? 1 : tries.failures() + 1;
    }

    /**
     * Returns the failure that the record could not be parked for. It must not run again: a statement that the driver gave
     * up on keeps its claim locked in the server for a while, so parking would fail after every run.
     */
    @Nullable
    Throwable unparkedFailure() {
        return unparked;
    }

    /** Returns a wait that is longer each time, or lasts until the next probe. It spends no try. */
    Duration afterDeferral(Outage outage) {
        Duration untilProbe = outage.untilProbe();
        // Not longer in an outage, so that the record goes on soon after another's probe has succeeded.
        return untilProbe.isZero()
                ? DEFERRALS.waitAfter(++deferrals)
                : Collections.min(List.of(untilProbe, LONGEST_IN_OUTAGE));
    }

    /** Spends a try. Returns the wait until the next, or null if the record is now parked. */
    @Nullable
    Duration afterFailure(Failed failed, Throwable failure) {
        try {
            Duration wait = nextWait(failed, failure);
            if (wait != null || park(failed, failure)) {
                return wait;
            }
        } catch (RuntimeException e) {
            // An error handler that throws before it has sought back lets the container pass over the rest of the poll.
            if (deferrals == 0) {
                LOG.warn("{} cannot be parked yet: {}", failed.position(), Failures.outline(e));
            }
        }
        return afterDeferral(failed.engine().outage());
    }

    /** Returns null if the record is to be parked. */
    private @Nullable Duration nextWait(Failed failed, Throwable failure) {
        if (Unreadable.forGood(failure) || (unparked != null && failed.reachedEngine())) {
            return null;
        }
        Engine engine = failed.engine();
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
                Tries before = requireNonNullElse(tries, Tries.all(retry));
                Tries after = before.afterFailure();
                tries = after;
                if (before.left() > 0) {
                    LOG.warn(
                            "Scope {}: {} failed on try {}: {}",
                            engine.action().name(),
                            failed.position(),
                            after.failures(),
                            Failures.outline(failure));
                }
                yield after.left() > 0 ? retry.waitAfter(after.failures()) : null;
            }
        };
    }

    /** Parks the record without another try, and tells whether it could. */
    boolean park(Failed failed, Throwable failure) {
        boolean parked =
                Engine.isSettled(failed.engine().park(failed.operation().get(), failure));
        if (!parked && failed.reachedEngine()) {
            unparked = failure;
        }
        return parked;
    }
}
