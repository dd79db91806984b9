package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;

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
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The background work of all scopes. One statement a second finds what is due, and only that is started. */
final class ScopeJobs implements AutoCloseable {

    private static final Duration SCAN = Duration.ofSeconds(1);
    private static final Duration SWEEP = Duration.ofSeconds(15);
    private static final Duration CLOCK = Duration.ofSeconds(10);
    private static final Duration TIDY = Duration.ofMinutes(1);
    private static final Duration CRASH_MARKS_KEPT = Duration.ofDays(30);

    private final BackgroundJobs background;
    private final Outbox outbox;
    private final Store store;
    private final DeliveryGate gate;
    private final Semaphore spareConnections;
    private final Map<String, OfScope> scopes = new ConcurrentHashMap<>();
    private final OfScope shared;
    private volatile boolean hasHadScopes;
    private volatile long jumpsBack;

    /** The jobs of one scope, or those that all share. */
    private final class OfScope {
        final String name;
        final BooleanSupplier isOpen;
        final Map<Job, Runnable> whenDue = new EnumMap<>(Job.class);
        // These look only at this instance's memory.
        final List<Runnable> checks = new ArrayList<>();
        Runnable afterClockWentBack = () -> {};
        final List<Runnable> endings = new CopyOnWriteArrayList<>();

        OfScope(String name, BooleanSupplier isOpen) {
            this.name = name;
            this.isOpen = isOpen;
        }

        void every(Pool pool, Duration pause, Runnable task) {
            endings.add(background.every(pool, name, pause, task));
        }

        Runnable onDemand(Pool pool, BooleanSupplier round) {
            return background.onDemand(pool, name, () -> isOpen.getAsBoolean() && round.getAsBoolean());
        }

        Runnable once(Runnable task) {
            return onDemand(Pool.SWEEPS, () -> {
                task.run();
                return false;
            });
        }

        void when(BooleanSupplier condition, Runnable start) {
            checks.add(() -> {
                if (condition.getAsBoolean()) {
                    start.run();
                }
            });
        }
    }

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
        shared = new OfScope("all scopes", gate::isOpen);
        shared.checks.add(outbox::retryRegistrations);
        ReservedConnection reserved = store.marks().connection();
        shared.when(reserved::isKept, shared.once(reserved::renew));
        shared.when(presence::isDue, shared.once(presence::update));
        every(Pool.SCAN, SCAN, this::scan);
        every(Pool.SWEEPS, SWEEP, () -> CaseWaker.sweep(store, names()));
        store.clock().look();
        every(Pool.SWEEPS, CLOCK, this::watchClock);
        every(Pool.PURGE, TIDY, () -> {
            store.tables().sending().deleteLeftOvers();
            store.tables().leases().deleteExpired();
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
        shared.every(pool, pause, () -> {
            if (gate.isOpen() && hasHadScopes) {
                task.run();
            }
        });
    }

    /** The sends of a closed scope are still looked for, and SQL has no empty list. */
    private List<String> names() {
        List<String> names = List.copyOf(scopes.keySet());
        return names.isEmpty() ? List.of("") : names;
    }

    private void watchClock() {
        long seen = store.clock().look();
        if (seen > jumpsBack) {
            scopes.values().forEach(jobs -> jobs.afterClockWentBack.run());
            outbox.afterClockWentBack();
            jumpsBack = seen;
        }
    }

    private void scan() {
        shared.checks.forEach(Runnable::run);
        scopes.values().forEach(jobs -> jobs.checks.forEach(Runnable::run));
        for (Due due : store.tables().overview().due(names())) {
            if (due.job() == Job.SENDS) {
                outbox.sweep(due.owner(), names());
            } else {
                Optional.ofNullable(scopes.get(due.owner()))
                        .map(jobs -> jobs.whenDue.get(due.job()))
                        .ifPresent(Runnable::run);
            }
        }
    }

    /** A new kind of job is added here. */
    void add(ScopeEngine engine, PurgeJob purge) {
        ScopeContext scope = engine.scope();
        OfScope jobs = new OfScope(scope.name(), scope.gate()::isOpen);
        RecordSource source = scope.source();
        if (source != null) {
            addCases(jobs, engine, source);
        }
        jobs.afterClockWentBack = () -> store.tables().deadlines().pullBack(scope.name(), scope.lease());
        LeaseKeeper leases = engine.leases();
        Runnable sweeper = jobs.onDemand(Pool.SWEEPS, new ExpiredLeaseSweeper(engine)::round);
        jobs.whenDue.put(Job.EXPIRED_LEASES, sweeper);
        jobs.whenDue.put(Job.OVERDUE_HOOKS, jobs.onDemand(Pool.SWEEPS, new ExpiredLeaseSweeper(engine)::roundOfHooks));
        jobs.whenDue.put(Job.PURGE, jobs.onDemand(Pool.PURGE, purge::round));
        jobs.when(leases::hasUnrecordedOutcomes, sweeper);
        if (scope.action().effects() != Effects.TRANSACTIONAL) {
            // These two go on during a shutdown, which waits for the work whose leases they keep.
            jobs.every(Pool.LEASES, leases.signOfLifeInterval(), leases::sendSignsOfLife);
            jobs.every(Pool.INTERRUPTS, leases.checkInterval(), leases::interruptExpired);

            jobs.when(leases::hasHungWork, jobs.once(leases::giveUpOnHungWork));
            jobs.when(() -> !scope.finishedJournals().isEmpty(), jobs.once(scope.finishedJournals()::delete));
        }

        scopes.put(scope.name(), jobs);
        hasHadScopes = true;
    }

    private void addCases(OfScope jobs, ScopeEngine engine, RecordSource source) {
        CaseLanes lanes = new CaseLanes(engine, source, background.lanes(), spareConnections);
        CaseWaker waker = new CaseWaker(
                engine.scope(), source, store.tables().caseQueries().lastId());
        ConflictReview conflicts = new ConflictReview(engine, source);
        jobs.whenDue.put(Job.CASES, jobs.once(lanes::start));
        jobs.whenDue.put(
                Job.PUBLISHING, jobs.onDemand(Pool.RELAY, new CompensationRelay(engine.scope(), source)::round));
        jobs.when(waker::isDue, jobs.once(waker::wakeAll));
        jobs.when(conflicts::isDue, jobs.onDemand(Pool.PURGE, conflicts::round));
        jobs.every(Pool.INTERRUPTS, SCAN, lanes::enforceTimeLimits);
    }

    /**
     * Work that has outlasted the closing keeps its signs of life and its interrupt. Without them its lease would run out
     * unnoticed, and it would go on calling beside the next attempt.
     */
    void remove(ScopeContext scope) {
        OfScope jobs = requireNonNull(scopes.remove(scope.name()));
        if (scope.gate().isEmpty()) {
            jobs.endings.forEach(Runnable::run);
        } else {
            jobs.every(Pool.SWEEPS, SCAN, () -> {
                if (scope.gate().isEmpty()) {
                    jobs.endings.forEach(Runnable::run);
                }
            });
        }
    }

    @Override
    public void close() {
        background.close();
    }
}
