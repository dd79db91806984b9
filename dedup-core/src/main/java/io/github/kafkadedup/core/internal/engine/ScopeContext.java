package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.store.WorkTransaction;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.ScopeSpec;
import java.time.Duration;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One scope's checked settings and shared parts, which every piece of the engine works with.
 *
 * @param groupsToSplit the first keys of groups that must come again, and then go record by record
 */
public record ScopeContext(
        ScopeSpec spec,
        Store store,
        WorkTransaction transaction,
        Locks locks,
        Duration lease,
        Duration reconcileAfter,
        int maxHeld,
        RetryPolicy retry,
        ScopeStats stats,
        Set<UUID> groupsToSplit) {

    public String name() {
        return spec.action().name();
    }

    public Action action() {
        return spec.action();
    }

    public @Nullable RecordSource source() {
        return spec.source();
    }

    public Tables tables() {
        return store.tables();
    }
}
