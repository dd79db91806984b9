package io.github.kafkadedup.core;

/** Ends {@code EXTERNAL} or {@code STEPS} work whose lease has run out, since another instance may soon run it again. Do not catch it. */
public final class LeaseExpiredException extends RuntimeException {
    public LeaseExpiredException() {
        super("The lease ran out while the work was running, so it was stopped");
    }
}
