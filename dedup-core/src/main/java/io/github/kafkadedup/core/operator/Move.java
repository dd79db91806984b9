package io.github.kafkadedup.core.operator;

/** What a tenant's move has taken to the other database or, in a dry run, would take. */
public record Move(long keys, long cases, long sends) {}
