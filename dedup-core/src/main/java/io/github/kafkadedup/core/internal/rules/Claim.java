package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.spi.Operation;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** The right to run one operation, as the attempt after the one in the row that was read. */
public final class Claim {
    public final int index;
    public final Operation operation;
    public final @Nullable InboxRow previous;
    public final int attempt;

    /** A mark by which the attempt knows its own claim again. */
    public final long owner = ThreadLocalRandom.current().nextLong();

    /** Whether it may be written after its work, because a lock keeps copies away meanwhile. */
    public boolean mayComeLate;

    public @Nullable Object result;

    public byte @Nullable [] storedResult;

    public Claim(int index, Operation operation, @Nullable InboxRow previous) {
        this.index = index;
        this.operation = operation;
        this.previous = previous;
        this.attempt = previous == null ? 1 : previous.attempt() + 1;
    }

    public UUID hash() {
        return operation.hash();
    }

    /** Only then can the key have a case for a success to close. */
    public boolean hasHistory() {
        return previous != null || operation.isReplay();
    }
}
