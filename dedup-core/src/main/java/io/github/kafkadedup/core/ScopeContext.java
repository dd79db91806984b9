package io.github.kafkadedup.core;

import java.time.Duration;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One scope's checked settings and shared parts, which every piece of the engine works with.
 *
 * @param fragile the first keys of groups that must come again, and then go record by record
 */
record ScopeContext(
        ScopeDefinition definition,
        Database database,
        WorkTransaction transaction,
        Locks locks,
        Duration lease,
        Duration reconcileAfter,
        int maxHeld,
        RetryPolicy retry,
        ScopeStats stats,
        Set<UUID> fragile) {

    String name() {
        return definition.name;
    }

    @Nullable
    Source source() {
        return definition.source;
    }
}
