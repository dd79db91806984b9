package io.github.kafkadedup.core.operator;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The records of one tenant that wait in the main database, and will run by themselves.
 *
 * @param database where the tenant was when they came, or null for the main database and where that was not known
 */
public record Postponed(String tenant, @Nullable String database, long records, Duration oldest) {}
