package io.github.kafkadedup.core.internal.jdbc;

/** Ends a transaction that has done its job, and of which nothing is to be kept. */
public final class RollBack extends RuntimeException {
    public RollBack() {
        super(null, null, false, false);
    }
}
