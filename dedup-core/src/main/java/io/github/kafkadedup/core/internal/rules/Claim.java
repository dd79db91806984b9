package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.spi.Operation;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The right to run one operation, as the attempt after the one in the row that was read. */
public final class Claim {
    public final int index;
    public final Operation operation;
    public final @Nullable InboxRow previous;
    public final int attempt;

    /** A number by which the attempt knows its own claims again. */
    public final long owner;

    public @Nullable Object result;

    public byte @Nullable [] storedResult;

    /** For a write that no work belongs to. */
    public Claim(int index, Operation operation, @Nullable InboxRow previous) {
        this(index, operation, previous, 0);
    }

    public Claim(int index, Operation operation, @Nullable InboxRow previous, long owner) {
        this.owner = owner;
        this.index = index;
        this.operation = operation;
        this.previous = previous;
        this.attempt = previous == null ? 1 : previous.attempt() + 1;
    }

    public UUID hash() {
        return operation.hash();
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
