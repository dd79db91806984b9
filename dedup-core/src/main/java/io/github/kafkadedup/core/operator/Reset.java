package io.github.kafkadedup.core.operator;

/**
 * What a reset has forgotten or, in a dry run, would forget.
 *
 * @param outsideEffects whether a rewind may repeat effects outside the database
 */
public record Reset(long keys, long closedCases, boolean outsideEffects) {}
