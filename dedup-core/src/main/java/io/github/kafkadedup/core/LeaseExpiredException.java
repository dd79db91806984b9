package io.github.kafkadedup.core;

/** Ends {@code EXTERNAL} work whose lease has run out, since another instance may soon run it again. */
public final class LeaseExpiredException extends RuntimeException {
    public LeaseExpiredException() {
        super("The lease ran out while the work was running, so it was stopped");
    }
}
