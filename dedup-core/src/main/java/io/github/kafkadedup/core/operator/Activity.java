package io.github.kafkadedup.core.operator;

import java.time.Instant;

/** How many cases were opened and closed in one stretch of time, of those that have not been purged. */
public record Activity(Instant from, long opened, long closed) {}
