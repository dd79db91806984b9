package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.internal.jdbc.ConnectionPool;
import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.ScopeStats;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.threads.Lanes;
import io.github.kafkadedup.core.spi.threads.Threads;

/** What one scope has once, in however many databases it is open. */
public record ScopeParts(
        ScopeSettings settings, SharedParts shared, DeliveryGate gate, ScopeStats stats, Outages outages, Lanes lanes) {
    private static final int LANES_OF_TENANTS = 64;

    /** Takes the main database's pool. */
    public static ScopeParts of(ScopeSettings scope, SharedParts shared, ConnectionPool pool) {
        String name = scope.name();
        RecordSource source = scope.source();
        // Even if every case hangs, two connections stay for live records and one for signs of life. With tenants, each
        // database sees to that itself.
        int lanes = source != null && source.parallelism() > 1
                ? scope.parallelism()
                : scope.hasTenants() ? LANES_OF_TENANTS : Math.max(1, pool.size() - 3);
        return new ScopeParts(
                scope,
                shared,
                new DeliveryGate(shared.intake(), source != null),
                new ScopeStats(name),
                new Outages(name, scope.retry(), shared.clock()),
                new Lanes(name, lanes, Threads.daemons("dedup-" + name + "-"), shared.scheduler()));
    }
}
