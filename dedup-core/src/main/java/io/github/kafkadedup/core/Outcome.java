package io.github.kafkadedup.core;

import org.jspecify.annotations.Nullable;

/**
 * What became of one delivery. Use {@link #succeeded()} to ask whether the effect exists. After {@link Deferred}, call
 * again later. After {@link Parked}, a reconciler or a person has to settle it.
 *
 * @param <T> the type of the work's result
 */
public sealed interface Outcome<T> {
    /** Tells whether the effect exists, from this delivery or an earlier one. It is false for a doubt. */
    default boolean succeeded() {
        return this instanceof Ran || (this instanceof Duplicate<T> duplicate && !duplicate.discarded());
    }

    /** Returns what the work returned, now or the first time, or null. */
    default @Nullable T result() {
        return null;
    }

    /** The work ran and its transaction committed. */
    record Ran<T>(@Nullable T result) implements Outcome<T> {}

    /** The work did not run, because the operation has already succeeded or was discarded. */
    record Duplicate<T>(@Nullable T result, boolean discarded) implements Outcome<T> {}

    /**
     * The delivery needs a decision. For a record there is a case; a direct call has one only where it is UNKNOWN.
     *
     * @param cause what the work threw, if it ran in this delivery
     */
    record Parked<T>(Reason reason, @Nullable Throwable cause) implements Outcome<T> {}

    /** Not now: deliver it again later. */
    record Deferred<T>(Obstacle obstacle) implements Outcome<T> {}

    /** The work threw and had no effect, so it may be tried again. */
    record Failed<T>(Throwable cause) implements Outcome<T> {}

    /** Why a delivery is deferred. */
    enum Obstacle {
        /** Another owner has the lock or the claim. */
        BUSY,
        /** The inbox's database does not answer. */
        DATABASE_AWAY,
        /** The tenant's database is not listed or not the one that its work reaches, or the tenant is being moved. */
        TENANT_AWAY,
        /** Redis is away, and {@code lock.on-outage} is {@code defer}. */
        LOCK_AWAY,
        /** The record has to be parked, and its original bytes cannot be fetched just now. */
        SOURCE_AWAY,
        /** Its Kafka key already has as many held records as are allowed. */
        TOO_MANY_HELD,
        /** The held records of its Kafka key are running, and it waits for them in its topic. */
        HELD_RUN_FIRST,
        /** Record after record has failed, and the next probe is not due yet. */
        OUTAGE,
        /** Its group has rolled back after the work had changed the payload objects. */
        INPUT_CHANGED,
        /** The work has run and may have taken effect, but not even that could be recorded. Its lease will run out. */
        IN_DOUBT,
        /** The application is shutting down, or the scope is paused, closed or being reset. */
        STOPPING,
        /** An earlier delivery of the same batch is not settled. */
        BEHIND
    }
}
