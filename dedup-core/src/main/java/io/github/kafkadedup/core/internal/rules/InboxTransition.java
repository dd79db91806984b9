package io.github.kafkadedup.core.internal.rules;

import static io.github.kafkadedup.core.State.DISCARDED;
import static io.github.kafkadedup.core.State.FAILED;
import static io.github.kafkadedup.core.State.PROCESSING;
import static io.github.kafkadedup.core.State.SUCCEEDED;
import static io.github.kafkadedup.core.State.UNKNOWN;

import io.github.kafkadedup.core.State;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * The inbox's state machine: every way in which a row may change. Each names the state that it leads to, and then those
 * that it may start from, with null for no row. The store writes a state only by asking {@link #from}.
 */
public enum InboxTransition {
    CLAIM(PROCESSING, null, FAILED),
    /** The claim that comes behind its work, in that work's transaction. */
    CLAIM_AS_SUCCEEDED(SUCCEEDED, null, FAILED),

    /** From UNKNOWN: a slow owner has finished after all, or the reconciler says that it happened. */
    SUCCEED(SUCCEEDED, PROCESSING, UNKNOWN),
    /** The attempt certainly had no effect. From no row or FAILED: its claim has rolled back with it. */
    FAIL(FAILED, null, PROCESSING, FAILED),
    /** From UNKNOWN: the lease had run out, and now the owner reports its doubt too. */
    DOUBT(UNKNOWN, PROCESSING, UNKNOWN),
    /** The database has lost an attempt that may have had its effect. */
    LOST(UNKNOWN, null, FAILED),
    /** An attempt went on after it had been declared to have had no effect. */
    CONTEST(UNKNOWN, FAILED),
    DID_NOT_HAPPEN(FAILED, UNKNOWN, FAILED),
    /** The doubtful step is settled, so the work may go on. Its journal keeps it from repeating anything. */
    STEP_SETTLED(FAILED, UNKNOWN, FAILED),
    /** Without running: by a person's word, by an import, or for a tombstone with nothing to delete. */
    COUNT_AS_DONE(SUCCEEDED, null, FAILED, UNKNOWN),
    DISCARD(DISCARDED, null, FAILED, UNKNOWN);

    private final State to;

    @SuppressWarnings("ImmutableEnumChecker") // Never changed.
    private final List<@Nullable State> starts;

    InboxTransition(State to, @Nullable State... starts) {
        this.to = to;
        this.starts = Arrays.asList(starts);
    }

    /** Returns what a row says of itself that a verdict has made FAILED. */
    public String explanation() {
        return this == STEP_SETTLED ? "Its doubtful step is settled" : "It did not happen";
    }

    /** Returns the state that this leads to, and throws if it cannot start from the given one. */
    public State from(@Nullable State state) {
        Assert.state(starts.contains(state), () -> this + " cannot start from " + state);
        return to;
    }
}
