package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.Key;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * A stored record that could not be settled at once, as it was when it was read.
 *
 * @param position where the record first stood; {@code call:} and more for a call, which has no record
 * @param tenant null in a scope without tenants, and for a record that names none
 * @param attempt the attempt that a decision on this snapshot judges; 0 if the record never ran
 * @param step the step that an UNKNOWN case is about, or null
 * @param contested an owner finished after its attempt had been ended, so the effect may have happened twice
 * @param decisions how many decisions people had made about it; a decision on this snapshot yields to a later one
 * @param due when the worker next looks at it; null while it waits for a person or behind another case
 * @param waitsForPerson whether the worker has nothing left to try
 * @param closed null while the case is open
 */
public record Case(
        long id,
        String scope,
        String position,
        Reason reason,
        Key key,
        @Nullable String messageId,
        @Nullable String tenant,
        int attempt,
        @Nullable String step,
        String error,
        boolean contested,
        int decisions,
        Original.Kept kept,
        Instant opened,
        @Nullable Instant due,
        boolean waitsForPerson,
        @Nullable Instant closed) {

    /** Returns the snapshot that somebody had who saw these values, for a decision that was made on a page. */
    public Case asSeen(Reason reason, int attempt, boolean contested, int decisions) {
        return new Case(
                id,
                scope,
                position,
                reason,
                key,
                messageId,
                tenant,
                attempt,
                step,
                error,
                contested,
                decisions,
                kept,
                opened,
                due,
                waitsForPerson,
                closed);
    }

    /** Tells whether the case was open when it was read. */
    public boolean isOpen() {
        return closed == null;
    }

    /** Returns the error up to its first colon, which is the exception's class. */
    public String errorType() {
        return error.split(":", 2)[0];
    }

    /** Tells whether this is about an HTTP request or a direct call, which only its caller can run again. */
    public boolean isCall() {
        return position.startsWith("call:");
    }

    /**
     * One step that the work has come to.
     *
     * @param state SUCCEEDED if it has finished, FAILED if it has not run and may, and otherwise UNKNOWN
     * @param hasResult whether the step returns something
     * @param result its stored result as JSON, or null
     */
    public record JournalEntry(
            String name,
            State state,
            boolean hasResult,
            @Nullable String result) {}

    /** One line of a case's history. */
    public record Event(Instant at, String actor, String action, String note) {}
}
