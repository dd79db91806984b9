package io.github.kafkadedup.core;

/** What a piece of work does to the world, which only its author knows. */
public enum Effects {
    /** Every effect is a row in the inbox's database or a send to Kafka, so a failure rolls all of it back and is retried. */
    TRANSACTIONAL,
    /**
     * The work makes a call that cannot be rolled back. After a crash, or an exception that {@code retryOn} does not name, it runs
     * again only when a reconciler or a person has said that the call did not happen.
     */
    EXTERNAL,
    /** Every effect that cannot be rolled back is inside a {@link Step}, so only a step can end in doubt. */
    STEPS
}
