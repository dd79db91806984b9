package io.github.kafkadedup.core;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** One scope's checked settings and shared parts, which every piece of the engine works with. */
record ScopeContext(
        ScopeDefinition definition,
        Database database,
        WorkTransaction transaction,
        Locks locks,
        Duration lease,
        Duration reconcileAfter,
        int maxHeld,
        RetryPolicy retry,
        ScopeStats stats) {

    String name() {
        return definition.name;
    }

    @Nullable
    Source source() {
        return definition.source;
    }
}
