package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.cases.CaseWaker;
import io.github.kafkadedup.core.internal.jdbc.ReservedConnection;
import io.github.kafkadedup.core.internal.outbox.Outbox;
import io.github.kafkadedup.core.internal.store.Overview;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.Scheduler.Pool;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * The background work on one database. One statement finds what is due in all its scopes, and only that is started. What runs at a fixed
 * pause, that scan among it, runs only while this is started.
 */
final class InboxJobs {
    static final Duration SCAN = Duration.ofSeconds(1);

    private static final Duration SWEEP = Duration.ofSeconds(15);
    private static final Duration CLOCK = Duration.ofSeconds(10);
    private static final Duration TIDY = Duration.ofMinutes(1);
    private static final Duration CRASH_MARKS_KEPT = Duration.ofDays(30);

    private final Inbox inbox;
    private final Store store;
    private final Outbox outbox;
    private final Scheduler scheduler;
    private final Map<ScopeInInbox, Scheduled> scopes = new ConcurrentHashMap<>();
    private final Scheduled shared;
    private boolean isStarted;
    private volatile boolean hasHadScopes;
    private volatile long jumpsBack;

    /** The routines of one scope, or those that all share. */
    private final class Scheduled {
        final Map<Routine, Scheduler.Job> jobs = new LinkedHashMap<>();

        Scheduled(String name, List<Routine> routines, Predicate<Routine> mayRun) {
            for (Routine routine : routines) {
                BooleanSupplier round =
                        () -> mayRun.test(routine) && routine.round().getAsBoolean();
                jobs.put(
                        routine,
                        store.database().name() == null
                                ? scheduler.job(routine.pool(), name, round)
                                : scheduler.jobApart(name + store.database().where(), round));
            }
        }

        void repeat(boolean on) {
            jobs.forEach((routine, job) ->
                    Optional.ofNullable(on ? routine.pause() : null).ifPresentOrElse(job::every, job::stop));
        }

        void startDue(Set<Overview.Job> due) {
            jobs.forEach((routine, job) -> {
                if (routine.isDue().test(due)) {
                    job.start();
                }
            });
        }
    }

    /** Takes more routines for all scopes, one of which calls {@link #scan}, and what tells whether the deduplicator is taking work. */
    InboxJobs(Inbox inbox, Scheduler scheduler, Function<InboxJobs, List<Routine>> others, BooleanSupplier isOpen) {
        this.inbox = inbox;
        this.store = inbox.store();
        this.outbox = inbox.outbox();
        this.scheduler = scheduler;
        store.clock().look();
        ReservedConnection reserved = store.leasedWrites().connection();
        List<Routine> routines = new ArrayList<>(others.apply(this));
        Collections.addAll(
                routines,
                Routine.when(due -> reserved.isKept(), Pool.SWEEPS, Scheduler.once(reserved::renew)),
                Routine.every(SWEEP, Pool.SWEEPS, () -> CaseWaker.sweep(store, names())),
                Routine.every(CLOCK, Pool.SWEEPS, this::watchClock),
                Routine.every(TIDY, Pool.PURGE, this::tidy));
        shared = new Scheduled("all scopes", routines, routine -> hasHadScopes && isOpen.getAsBoolean());
    }

    Inbox inbox() {
        return inbox;
    }

    synchronized void setStarted(boolean started) {
        isStarted = started;
        shared.repeat(started);
        scopes.values().forEach(scope -> scope.repeat(started));
    }

    /**
     * What runs at a fixed pause goes on during a shutdown, and for work that has outlasted its scope's closing. Without its signs of life
     * and its interrupt, that work's lease would run out unnoticed, and it would go on calling beside the next attempt.
     */
    synchronized void add(ScopeInInbox scope, List<Routine> routines) {
        Scheduled scheduled = new Scheduled(
                scope.name(),
                routines,
                routine -> routine.pause() != null || scope.gate().isOpen());
        scheduled.repeat(isStarted);
        scopes.put(scope, scheduled);
        hasHadScopes = true;
    }

    /** The sends of a closed scope are still looked for, and SQL has no empty list. */
    private List<String> names() {
        List<String> names = open().map(ScopeInInbox::name).toList();
        return names.isEmpty() ? List.of("") : names;
    }

    private Stream<ScopeInInbox> open() {
        return scopes.keySet().stream().filter(scope -> scope.gate().isOpen());
    }

    boolean isBusy() {
        return scopes.keySet().stream()
                .anyMatch(scope ->
                        scope.gate().isOpen() ? scope.isBusy() : !scope.gate().isEmpty());
    }

    /** Starts what this instance's memory calls for. */
    synchronized void startOwnWork() {
        scopes.keySet().stream()
                .filter(scope -> scope.gate().isClosedAndEmpty())
                .forEach(scope -> requireNonNull(scopes.remove(scope)).repeat(false));
        outbox.retryRegistrations();
        shared.startDue(Set.of());
        open().forEach(scope -> startDue(scope, Set.of()));
    }

    private void startDue(ScopeInInbox scope, Set<Overview.Job> due) {
        Optional.ofNullable(scopes.get(scope)).ifPresent(scheduled -> scheduled.startDue(due));
    }

    /** Starts what the database has for its scopes, and returns the kinds of that. */
    Set<Overview.Job> scan() {
        Set<Overview.Job> found = EnumSet.noneOf(Overview.Job.class);
        for (Overview.Due due : store.tables().overview().due(names())) {
            if (due.job() == Overview.Job.SENDS) {
                outbox.sweep(due.owner(), names());
            }
            open().filter(scope ->
                            due.job() != Overview.Job.SENDS && scope.name().equals(due.owner()))
                    .forEach(scope -> {
                        scope.losses().noteScan(due);
                        if (due.job() != Overview.Job.EPOCH && due.job() != Overview.Job.VERSION) {
                            startDue(scope, Set.of(due.job()));
                        }
                    });
            found.add(due.job());
        }
        return found;
    }

    private void watchClock() {
        long seen = store.clock().look();
        if (seen > jumpsBack) {
            open().forEach(scope -> store.tables()
                    .deadlines()
                    .pullBack(scope.name(), scope.settings().lease()));
            outbox.afterClockWentBack();
            jumpsBack = seen;
        }
    }

    private void tidy() {
        Tables tables = store.tables();
        tables.sending().deleteLeftOvers();
        tables.leases().deleteExpired();
        tables.runs().deleteOlderThan(CRASH_MARKS_KEPT);
        tables.refusals().deleteLeftOvers();
        tables.steps().deleteLeftOvers();
        tables.suspects().deleteLeftOvers();
        tables.instances().deleteExpired();
    }
}
