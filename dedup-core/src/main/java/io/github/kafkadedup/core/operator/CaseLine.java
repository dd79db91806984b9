package io.github.kafkadedup.core.operator;

import io.github.kafkadedup.core.Case;
import org.jspecify.annotations.Nullable;

/**
 * A case as a list shows it.
 *
 * @param waitsBehind the oldest open case of its Kafka key, unless that is the case itself
 * @param ending what closed it, or null while it is open
 * @param differences for an open CONFLICT the {@linkplain Conflict#names names} of what differs, and otherwise empty
 */
public record CaseLine(Case parked, @Nullable Long waitsBehind, Case.@Nullable Event ending, String differences) {}
