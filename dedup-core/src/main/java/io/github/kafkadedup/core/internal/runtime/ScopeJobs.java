package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.internal.cases.CaseLanes;
import io.github.kafkadedup.core.internal.cases.CaseWaker;
import io.github.kafkadedup.core.internal.cases.CompensationRelay;
import io.github.kafkadedup.core.internal.cases.ConflictReview;
import io.github.kafkadedup.core.internal.cases.ExpiredLeaseSweeper;
import io.github.kafkadedup.core.internal.engine.DeliveryGate;
import io.github.kafkadedup.core.internal.engine.LeaseKeeper;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.jdbc.ReservedConnection;
import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.outbox.Outbox;
import io.github.kafkadedup.core.internal.purge.PurgeJob;
import io.github.kafkadedup.core.internal.runtime.BackgroundJobs.Pool;
import io.github.kafkadedup.core.internal.store.Overview.Due;
import io.github.kafkadedup.core.internal.store.Overview.Job;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.RecordSource;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The background work of all scopes. One statement a second finds what is due, and only that is started. */
final class ScopeJobs implements AutoCloseable {
    private static final String ALL = "all scopes";
    private static final Duration SCAN = Duration.ofSeconds(1);
    private static final Duration SWEEP = Duration.ofSeconds(15);
    private static final Duration TIDY = Duration.ofMinutes(1);
    private static final Duration CRASH_MARKS_KEPT = Duration.ofDays(30);

    private final BackgroundJobs background;
    private final Outbox outbox;
    private final Store store;
    private final DeliveryGate gate;
    private final Semaphore spareConnections;
    private final Set<String> scopes = ConcurrentHashMap.newKeySet();
    private final Map<Due, Runnable> whenDue = new ConcurrentHashMap<>();
    // These look only at this instance's memory.
    private final List<Runnable> checks = new CopyOnWriteArrayList<>();

    ScopeJobs(
            BackgroundJobs background,
            Store store,
            DeliveryGate gate,
            Outbox outbox,
            Presence presence,
            @Nullable RedisClient redis) {
        this.background = background;
        this.outbox = outbox;
        this.store = store;
        this.gate = gate;
        // Half of the pool stays for live records and the application's other work.
        spareConnections = new Semaphore(Math.min(64, store.database().pool().size() / 2));
        checks.add(outbox::retryRegistrations);
        ReservedConnection reserved = store.marks().connection();
        when(reserved::isKept, onDemand(Pool.SWEEPS, ALL, once(reserved::renew)));
        when(presence::isDue, onDemand(Pool.SWEEPS, ALL, once(presence::update)));
        every(Pool.SCAN, SCAN, this::scan);
        every(Pool.SWEEPS, SWEEP, () -> CaseWaker.sweep(store, List.copyOf(scopes)));
        every(Pool.PURGE, TIDY, () -> {
            store.tables().expired().deleteSignsOfLife();
            store.tables().runs().deleteOlderThan(CRASH_MARKS_KEPT);
            store.tables().refusals().deleteLeftOvers();
            store.tables().steps().deleteLeftOvers();
            store.tables().instances().deleteExpired();
        });
        if (redis != null) {
            every(Pool.SWEEPS, SCAN, redis::probe);
        }
    }

    private void every(Pool pool, Duration pause, Runnable task) {
        background.every(pool, ALL, pause, () -> {
            if (gate.isOpen() && !scopes.isEmpty()) {
                task.run();
            }
        });
    }

    private void scan() {
        checks.forEach(Runnable::run);
        for (Due due : store.tables().overview().due(List.copyOf(scopes))) {
            if (due.job() == Job.SENDS) {
                outbox.sweep(due.owner(), List.copyOf(scopes));
            } else {
                whenDue.getOrDefault(due, () -> {}).run();
            }
        }
    }

    /** A new kind of job is added here. */
    void add(ScopeEngine engine, PurgeJob purge) {
        ScopeContext scope = engine.scope();
        String name = scope.name();
        LeaseKeeper leases = engine.leases();
        Runnable sweeper = onDemand(Pool.SWEEPS, name, new ExpiredLeaseSweeper(engine)::round);
        whenDue.put(new Due(name, Job.EXPIRED_LEASES), sweeper);
        whenDue.put(new Due(name, Job.PURGE), onDemand(Pool.PURGE, name, purge::round));
        if (scope.action().effects() != Effects.TRANSACTIONAL) {
            // These two go on during a shutdown, which waits for the work whose leases they keep.
            background.every(Pool.LEASES, name, leases.signOfLifeInterval(), leases::sendSignsOfLife);
            background.every(Pool.INTERRUPTS, name, leases.checkInterval(), leases::interruptExpired);
            when(leases::hasUnrecordedOutcomes, sweeper);
            when(
                    () -> !scope.finishedJournals().isEmpty(),
                    onDemand(Pool.SWEEPS, name, once(scope.finishedJournals()::delete)));
        }
        RecordSource source = scope.source();
        if (source != null) {
            addCases(engine, source);
        }
        scopes.add(name);
    }

    private void addCases(ScopeEngine engine, RecordSource source) {
        String name = engine.scope().name();
        CaseLanes lanes = new CaseLanes(engine, source, background.lanes(), spareConnections);
        CaseWaker waker = new CaseWaker(
                engine.scope(), source, store.tables().caseQueries().lastId());
        whenDue.put(new Due(name, Job.CASES), onDemand(Pool.SWEEPS, name, once(lanes::start)));
        whenDue.put(
                new Due(name, Job.PUBLISHING),
                onDemand(Pool.RELAY, name, new CompensationRelay(engine.scope(), source)::round));
        when(waker::isDue, onDemand(Pool.SWEEPS, name, once(waker::wakeAll)));
        ConflictReview conflicts = new ConflictReview(engine, source);
        when(conflicts::isDue, onDemand(Pool.PURGE, name, conflicts::round));
        background.every(Pool.INTERRUPTS, name, SCAN, lanes::enforceTimeLimits);
    }

    private Runnable onDemand(Pool pool, String scope, BooleanSupplier round) {
        return background.onDemand(pool, scope, () -> gate.isOpen() && round.getAsBoolean());
    }

    private static BooleanSupplier once(Runnable task) {
        return () -> {
            task.run();
            return false;
        };
    }

    private void when(BooleanSupplier condition, Runnable start) {
        checks.add(() -> {
            if (condition.getAsBoolean()) {
                start.run();
            }
        });
    }

    @Override
    public void close() {
        background.close();
    }
}
