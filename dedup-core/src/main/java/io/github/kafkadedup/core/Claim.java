package io.github.kafkadedup.core;

import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The right to run one operation, as the attempt after the one in the row that was read. */
final class Claim {
    final int index;
    final Operation operation;
    final @Nullable Row previous;
    final int attempt;

    @Nullable
    Object result;

    byte @Nullable [] storedResult;

    Claim(int index, Operation operation, @Nullable Row previous) {
        this.index = index;
        this.operation = operation;
        this.previous = previous;
        this.attempt = previous == null ? 1 : previous.attempt() + 1;
    }

    UUID hash() {
        return operation.hash();
    }

    /** Only then can the key have a case for a success to close. */
    boolean hasHistory() {
        return previous != null || operation.replayOf() != null;
    }
}
