package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.attempt.AttemptRunner;
import io.github.kafkadedup.core.internal.attempt.Attempts;
import io.github.kafkadedup.core.internal.attempt.CommitPath;
import io.github.kafkadedup.core.internal.attempt.DatabaseFailures;
import io.github.kafkadedup.core.internal.attempt.LeaseKeeper;
import io.github.kafkadedup.core.internal.attempt.PendingHooks;
import io.github.kafkadedup.core.internal.attempt.Reconcilers;
import io.github.kafkadedup.core.internal.attempt.Reconciliation;
import io.github.kafkadedup.core.internal.attempt.StepReconciliation;
import io.github.kafkadedup.core.internal.attempt.Suspects;
import io.github.kafkadedup.core.internal.attempt.TransactionalAttempts;
import io.github.kafkadedup.core.internal.attempt.WorkCaller;
import io.github.kafkadedup.core.internal.cases.CaseFeed;
import io.github.kafkadedup.core.internal.cases.CaseFollowUp;
import io.github.kafkadedup.core.internal.cases.CasePublishing;
import io.github.kafkadedup.core.internal.cases.CaseWaker;
import io.github.kafkadedup.core.internal.cases.CaseWorker;
import io.github.kafkadedup.core.internal.cases.ConflictReview;
import io.github.kafkadedup.core.internal.cases.ExpiredLeaseSweeper;
import io.github.kafkadedup.core.internal.engine.Decider;
import io.github.kafkadedup.core.internal.engine.Dispositions;
import io.github.kafkadedup.core.internal.engine.InboxReader;
import io.github.kafkadedup.core.internal.engine.Rounds;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.CrashMarks;
import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.local.OutageTracker;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.ScopeStats;
import io.github.kafkadedup.core.internal.local.UnreadableHere;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.parking.CaseOpener;
import io.github.kafkadedup.core.internal.parking.ContentComparison;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.purge.PurgeJob;
import io.github.kafkadedup.core.internal.purge.Retention;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.CommitOrder;
import io.github.kafkadedup.core.internal.steps.Journals;
import io.github.kafkadedup.core.internal.store.Overview;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Lanes;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.Scheduler.Pool;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import io.github.kafkadedup.core.spi.threads.Threads;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One scope in this instance. This is where its parts are made, and each is handed what it needs. */
public final class OpenScope {
    private static final Logger LOG = LoggerFactory.getLogger(OpenScope.class);

    private final ScopeSettings scope;
    private final Store store;
    private final Scheduler scheduler;
    private final DeliveryGate gate;
    private final ScopeStats stats;
    private final OutageTracker outage;
    private final UnreadableHere unreadableHere = new UnreadableHere();
    private final CrashMarks crashMarks;
    private final ContentComparison comparison;
    private final CaseOpener opener;
    private final Doubts doubts;
    private final LeaseKeeper leases;
    private final Journals journals;
    private final Witnesses witnesses;
    private final LossWatch losses;
    private final ScopeEngine engine;

    /**
     * What a deduplicator's scopes have in common, whatever their database.
     *
     * @param oneSuspect lets one record at a time run that may have killed a process
     */
    public record SharedParts(
            Scheduler scheduler,
            SteadyClock clock,
            Locks locks,
            Results results,
            Supplier<DeliveryGate.Intake> intake,
            Semaphore oneSuspect) {}

    public OpenScope(ScopeSettings scope, CommitOrder order, Inbox inbox, SharedParts shared) {
        String name = scope.name();
        RetryPolicy retry = scope.retry();
        this.scope = scope;
        store = inbox.store();
        scheduler = shared.scheduler();
        gate = new DeliveryGate(shared.intake(), scope.source() != null);
        stats = new ScopeStats(name);
        outage = new OutageTracker(
                name, retry.laterWait(1, Duration.ofSeconds(1)), retry.timeOfAllTries(), shared.clock());
        crashMarks = new CrashMarks(store, name, retry, shared.oneSuspect());
        comparison = new ContentComparison(scope, store);
        witnesses = new Witnesses(shared.clock(), scope.source() != null);
        losses = new LossWatch(scope, store, witnesses, shared.clock());
        opener = new CaseOpener(scope, store, outage, unreadableHere, witnesses);
        doubts = new Doubts(scope, store, opener);
        leases = new LeaseKeeper(scope, store, stats, outage, doubts, witnesses, shared.clock());
        journals = new Journals(store, shared.results());

        engine = new ScopeEngine(
                scope,
                gate,
                store.leasedWrites().connection(),
                rounds(order, inbox.transactionOf(scope.action(), scope.storesSends()), shared),
                stats,
                outage,
                losses,
                new Lanes(name, mostLanes(), Threads.daemons("dedup-" + name + "-"), scheduler));
    }

    private Rounds rounds(CommitOrder order, SendingTransaction transaction, SharedParts shared) {
        Results results = shared.results();
        var failures = new DatabaseFailures(store.tables(), stats, outage);
        var hooks = new PendingHooks(scope, store, leases, opener);
        var path = new CommitPath(scope, store, transaction, hooks, new WorkCaller(name(), results, gate));
        var ofWork = new Reconciliation(scope, store, transaction, results, hooks, failures, outage);
        var ofSteps = new StepReconciliation(name(), store, transaction, results, ofWork);
        var transactional = new TransactionalAttempts(name(), store, path, failures, leases, doubts);
        var suspects = new Suspects(scope, store, losses, witnesses, ofWork, doubts);
        var attempts = new Attempts(order, path, leases, failures, doubts, journals, suspects, ofSteps, transactional);
        return new Rounds(
                new InboxReader(
                        name(),
                        store,
                        losses,
                        shared.locks(),
                        Locks.space(name(), store.tables().scopes().inboxId(name()))),
                new Decider(scope, store.tables(), comparison, outage, crashMarks),
                new Dispositions(name(), store.tables(), results, comparison, opener, doubts),
                new Reconcilers(scope, store.clock(), doubts, ofWork, ofSteps),
                new AttemptRunner(scope, attempts, outage, crashMarks, opener, witnesses));
    }

    /** Even if every case hangs, two connections stay for live records and one for signs of life. */
    private int mostLanes() {
        RecordSource source = scope.source();
        return source != null && source.parallelism() > 1
                ? scope.parallelism()
                : Math.max(1, store.database().pool().size() - 3);
    }

    public ExpiredLeaseSweeper newSweeper() {
        return new ExpiredLeaseSweeper(scope, store, leases, doubts, opener);
    }

    public CaseWorker newWorker() {
        var followUp = new CaseFollowUp(scope, store, outage, unreadableHere);
        return new CaseWorker(scope, store, engine, comparison, outage, crashMarks, followUp);
    }

    public CaseWaker newWaker() {
        return new CaseWaker(scope, store, outage, unreadableHere);
    }

    /** A new kind of background work is added here. */
    List<Routine> routines(Retention retention, Optional<Duration> window, Semaphore spareConnections) {
        ExpiredLeaseSweeper sweeper = newSweeper();
        PurgeJob purge = new PurgeJob(
                scope, store, opener, retention, window, () -> losses.rules().isRereading());
        List<Routine> all = new ArrayList<>(List.of(
                Routine.when(
                        due -> due.contains(Overview.Job.EXPIRED_LEASES) || leases.hasUnrecordedOutcomes(),
                        Pool.SWEEPS,
                        sweeper::round),
                Routine.when(due -> due.contains(Overview.Job.OVERDUE_HOOKS), Pool.SWEEPS, sweeper::roundOfHooks),
                Routine.when(due -> due.contains(Overview.Job.PURGE), Pool.PURGE, purge::round)));
        if (scope.effects() != Effects.TRANSACTIONAL) {
            Collections.addAll(
                    all,
                    Routine.every(leases.signOfLifeInterval(), Pool.LEASES, leases::sendSignsOfLife),
                    Routine.every(leases.checkInterval(), Pool.INTERRUPTS, leases::interruptExpired),
                    Routine.when(due -> leases.hasHungWork(), Pool.SWEEPS, Scheduler.once(leases::giveUpOnHungWork)),
                    Routine.when(due -> journals.hasFinished(), Pool.SWEEPS, Scheduler.once(journals::deleteFinished)));
        }
        if (scope.source() != null) {
            all.addAll(routinesOfCases(spareConnections));
        }
        return all;
    }

    private List<Routine> routinesOfCases(Semaphore spareConnections) {
        CaseFeed feed = new CaseFeed(scope, store.tables(), gate, newWorker(), spareConnections);
        CaseWaker waker = newWaker();
        ConflictReview conflicts = new ConflictReview(scope, store, comparison);
        CasePublishing publishing = new CasePublishing(scope, store.tables(), stats.publishing());
        engine.lanes().add(feed);
        return List.of(
                Routine.when(due -> due.contains(Overview.Job.CASES), Pool.INTERRUPTS, Scheduler.once(() -> {
                    feed.noteDue();
                    engine.lanes().call();
                })),
                Routine.when(due -> due.contains(Overview.Job.PUBLISHING), Pool.PUBLISHING, publishing::round),
                Routine.when(due -> losses.isCheckDue(), Pool.LOSSES, Scheduler.once(losses::check)),
                Routine.when(due -> waker.isDue(), Pool.SWEEPS, Scheduler.once(waker::wakeAll)),
                Routine.when(due -> conflicts.isDue(), Pool.PURGE, conflicts::round),
                Routine.every(InboxJobs.SCAN, Pool.INTERRUPTS, () -> feed.enforceTimeLimits(scheduler)));
    }

    void deleteFinishedJournals() {
        journals.deleteFinished();
    }

    /** Called once it is closed, while the application goes on. */
    void writeWhatIsLeft() {
        try {
            leases.retryUnrecordedOutcomes(key -> true);
            journals.deleteFinished();
        } catch (InboxException | LostRace e) {
            LOG.warn(
                    "Scope {}: the ends of some attempts could not be written, so those become doubts: {}",
                    name(),
                    Failures.outline(e));
        }
    }

    public String name() {
        return scope.name();
    }

    public ScopeSettings settings() {
        return scope;
    }

    public Engine engine() {
        return engine;
    }

    public ScopeStats stats() {
        return stats;
    }

    public LossWatch losses() {
        return losses;
    }

    public OutageTracker outage() {
        return outage;
    }

    DeliveryGate gate() {
        return gate;
    }
}
