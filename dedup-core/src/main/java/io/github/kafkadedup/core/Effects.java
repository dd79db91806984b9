package io.github.kafkadedup.core;

/** What a piece of work does to the world, which only its author knows. */
public enum Effects {
    /** Every effect is in the inbox's database, so a failure rolls all of it back. */
    TRANSACTIONAL,
    /** Some effect cannot be rolled back, so an attempt that ends in doubt is never repeated on a guess. */
    EXTERNAL,
    /** Every effect that cannot be rolled back is inside a {@link Step}, so only a step can end in doubt. */
    STEPS
}
