package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.recovery.CrashMarks;
import io.github.kafkadedup.core.internal.recovery.OutageTracker;
import io.github.kafkadedup.core.internal.recovery.Rollbacks;
import io.github.kafkadedup.core.internal.recovery.UnreadableHere;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.steps.FinishedJournals;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.ScopeSpec;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * One scope's checked settings and shared parts, which every piece of the engine works with.
 *
 * @param claimsLast whether a TRANSACTIONAL record runs before its claim, which saves a round trip
 */
public record ScopeContext(
        ScopeSpec spec,
        Store store,
        SendingTransaction transaction,
        boolean claimsLast,
        Results results,
        Locks locks,
        DeliveryGate.OfScope gate,
        Duration lease,
        Duration reconcileAfter,
        int maxHeld,
        int parallelism,
        RetryPolicy retry,
        ScopeStats stats,
        OutageTracker outage,
        CrashMarks crashMarks,
        Rollbacks rollbacks,
        UnreadableHere unreadableHere,
        FinishedJournals finishedJournals) {
    /** Tells whether more of its work may begin. */
    public boolean takesWork() {
        return gate.takesWork(source() != null);
    }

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
