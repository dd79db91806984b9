package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.spi.Operation;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The right to run one operation, as the attempt after the one in the row that was read.
 *
 * @param index the operation's place among those that were delivered together
 * @param owner a number by which the attempt knows its own claims again
 * @param lookMillis the database's time of the look that it was made from
 * @param result what the work has returned, once it has
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Claim(
        int index,
        Operation operation,
        @Nullable InboxRow previous,
        long owner,
        long lookMillis,
        @Nullable Object result,
        byte @Nullable [] storedResult) {
    /** For a write that no work belongs to. */
    public Claim(int index, Operation operation, @Nullable InboxRow previous) {
        this(index, operation, previous, 0, 0);
    }

    public Claim(int index, Operation operation, @Nullable InboxRow previous, long owner, long lookMillis) {
        this(index, operation, previous, owner, lookMillis, null, null);
    }

    public Claim withResult(@Nullable Object returned, byte @Nullable [] stored) {
        return new Claim(index, operation, previous, owner, lookMillis, returned, stored);
    }

    public UUID hash() {
        return operation.hash();
    }

    public int attempt() {
        return previous == null ? 1 : previous.attempt() + 1;
    }

    /** Tells whether somebody has written the key's row since this claim was made from it. */
    public boolean isOvertakenBy(InboxRow now) {
        return previous == null || previous.attempt() != now.attempt() || previous.state() != now.state();
    }

    /** Only then can the key have a case for a success to close. */
    public boolean hasHistory() {
        return previous != null || operation.isReplay();
    }
}
