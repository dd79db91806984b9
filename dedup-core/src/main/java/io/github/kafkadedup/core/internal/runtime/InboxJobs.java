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
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** The background work on one database. One statement a second finds what is due in all its scopes, and only that is started. */
final class InboxJobs {
    static final Duration SCAN = Duration.ofSeconds(1);
    private static final Duration SWEEP = Duration.ofSeconds(15);
    private static final Duration CLOCK = Duration.ofSeconds(10);
    private static final Duration TIDY = Duration.ofMinutes(1);
    private static final Duration CRASH_MARKS_KEPT = Duration.ofDays(30);

    private final Store store;
    private final Outbox outbox;
    private final Scheduler scheduler;
    private final Map<OpenScope, Scheduled> scopes = new ConcurrentHashMap<>();
    private final Scheduled shared;
    private volatile boolean hasHadScopes;
    private volatile long jumpsBack;

    /** The routines of one scope, or those that all share. */
    private final class Scheduled {
        final Map<Routine, Scheduler.Job> jobs = new LinkedHashMap<>();
        final List<Future<?>> repetitions = new ArrayList<>();

        Scheduled(String name, List<Routine> routines, Predicate<Routine> mayRun) {
            for (Routine routine : routines) {
                Scheduler.Job job = scheduler.job(
                        routine.pool(),
                        name,
                        () -> mayRun.test(routine) && routine.round().getAsBoolean());
                jobs.put(routine, job);
                Optional.ofNullable(routine.pause()).map(job::every).ifPresent(repetitions::add);
            }
        }

        void startDue(Set<Overview.Job> due) {
            jobs.forEach((routine, job) -> {
                if (routine.isDue().test(due)) {
                    job.start();
                }
            });
        }
    }

    /** Takes the routines of the whole deduplicator, and what tells whether that is taking work. */
    InboxJobs(Inbox inbox, Scheduler scheduler, List<Routine> others, BooleanSupplier isOpen) {
        this.store = inbox.store();
        this.outbox = inbox.outbox();
        this.scheduler = scheduler;
        store.clock().look();
        ReservedConnection reserved = store.leasedWrites().connection();
        List<Routine> routines = new ArrayList<>(others);
        Collections.addAll(
                routines,
                Routine.when(due -> reserved.isKept(), Pool.SWEEPS, Scheduler.once(reserved::renew)),
                Routine.every(SCAN, Pool.SCAN, this::scan),
                Routine.every(SWEEP, Pool.SWEEPS, () -> CaseWaker.sweep(store, names())),
                Routine.every(CLOCK, Pool.SWEEPS, this::watchClock),
                Routine.every(TIDY, Pool.PURGE, this::tidy));
        shared = new Scheduled("all scopes", routines, routine -> hasHadScopes && isOpen.getAsBoolean());
    }

    /**
     * What runs at a fixed pause goes on during a shutdown, and for work that has outlasted its scope's closing. Without its signs
     * of life and its interrupt, that work's lease would run out unnoticed, and it would go on calling beside the next attempt.
     */
    void add(OpenScope scope, List<Routine> routines) {
        scopes.put(
                scope,
                new Scheduled(
                        scope.name(),
                        routines,
                        routine -> routine.pause() != null || scope.gate().isOpen()));
        hasHadScopes = true;
    }

    /** The sends of a closed scope are still looked for, and SQL has no empty list. */
    private List<String> names() {
        List<String> names = open().map(OpenScope::name).toList();
        return names.isEmpty() ? List.of("") : names;
    }

    private Stream<OpenScope> open() {
        return scopes.keySet().stream().filter(scope -> scope.gate().isOpen());
    }

    private void scan() {
        scopes.keySet().stream()
                .filter(scope -> scope.gate().isClosedAndEmpty())
                .forEach(scope ->
                        requireNonNull(scopes.remove(scope)).repetitions.forEach(each -> each.cancel(false)));
        // What this instance's memory calls for comes first, since the statement may fail or wait.
        outbox.retryRegistrations();
        shared.startDue(Set.of());
        open().forEach(scope -> requireNonNull(scopes.get(scope)).startDue(Set.of()));
        for (Overview.Due due : store.tables().overview().due(names())) {
            if (due.job() == Overview.Job.SENDS) {
                outbox.sweep(due.owner(), names());
            } else {
                open().filter(scope -> scope.name().equals(due.owner())).forEach(scope -> {
                    scope.losses().noteScan(due);
                    requireNonNull(scopes.get(scope)).startDue(Set.of(due.job()));
                });
            }
        }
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
