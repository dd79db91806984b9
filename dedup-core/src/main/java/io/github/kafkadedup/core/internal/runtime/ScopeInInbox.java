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
import io.github.kafkadedup.core.internal.cases.Forwarding;
import io.github.kafkadedup.core.internal.engine.Decider;
import io.github.kafkadedup.core.internal.engine.Dispositions;
import io.github.kafkadedup.core.internal.engine.InboxReader;
import io.github.kafkadedup.core.internal.engine.Rounds;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.CrashMarks;
import io.github.kafkadedup.core.internal.local.DatabaseLog;
import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.UnreadableHere;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.loss.WitnessedLookUp;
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
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.Scheduler.Pool;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One scope in one database. This is where its parts are made, and each is handed what it needs. */
public final class ScopeInInbox {
    private static final Logger LOG = LoggerFactory.getLogger(ScopeInInbox.class);

    private final ScopeParts common;
    private final ScopeSettings scope;
    private final Store store;
    private final Inbox inbox;
    private final DeliveryGate gate;
    private final DatabaseLog log;
    private final Outages outages;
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
    private Forwarding forwarding = Forwarding.NONE;
    private @Nullable CaseFeed feed;

    /** In a tenant's database, takes the same scope in the main one. */
    public ScopeInInbox(ScopeParts common, CommitOrder order, Inbox inbox, @Nullable ScopeInInbox main) {
        SharedParts shared = common.shared();
        this.common = common;
        this.inbox = inbox;
        scope = common.settings();
        store = inbox.store();
        gate = common.gate().part();
        outages = common.outages();
        log = new DatabaseLog(name(), store.database());
        long inboxId = store.tables().scopes().inboxId(name());
        crashMarks = new CrashMarks(store, name(), scope.retry(), shared.oneSuspect());
        comparison = new ContentComparison(scope, store);
        witnesses = new Witnesses(name(), shared.clock(), scope.source() != null);
        losses = new LossWatch(scope, store, inboxId, witnesses, shared.clock(), main == null ? null : main.losses);
        opener = new CaseOpener(scope, store, outages, unreadableHere, witnesses);
        doubts = new Doubts(scope, store, opener);
        leases = new LeaseKeeper(scope, store, log, outages, doubts, witnesses, shared.clock());
        journals = new Journals(store, shared.results());
        var reader = new InboxReader(
                name(),
                store,
                new WitnessedLookUp(scope, store, witnesses, losses, shared.clock()),
                shared.locks(),
                Locks.space(name(), inboxId));
        engine = new ScopeEngine(
                scope,
                gate,
                store.leasedWrites().connection(),
                rounds(order, reader, shared.results()),
                common.stats(),
                log,
                outages.of(null),
                losses,
                common.lanes());
    }

    private Rounds rounds(CommitOrder order, InboxReader reader, Results results) {
        SendingTransaction transaction = inbox.transactionOf(scope.action(), scope.storesSends());
        var failures = new DatabaseFailures(store.tables(), log, outages);
        var hooks = new PendingHooks(scope, store, leases, opener);
        var path = new CommitPath(scope, store, transaction, hooks, new WorkCaller(name(), results, gate));
        var ofWork = new Reconciliation(scope, store, transaction, results, hooks, failures, outages);
        var ofSteps = new StepReconciliation(name(), store, transaction, results, ofWork);
        var transactional = new TransactionalAttempts(name(), store, path, failures, leases, doubts);
        var suspects = new Suspects(scope, store, losses, witnesses, ofWork, doubts);
        var attempts = new Attempts(order, path, leases, failures, doubts, journals, suspects, ofSteps, transactional);
        return new Rounds(
                reader,
                new Decider(scope, store.tables(), comparison, outages, crashMarks),
                new Dispositions(name(), store.tables(), results, comparison, opener, doubts),
                new Reconcilers(scope, store.clock(), doubts, ofWork, ofSteps),
                new AttemptRunner(scope, attempts, outages, crashMarks, opener, witnesses));
    }

    /** Called before its routines are made. */
    void forwardThrough(Forwarding given) {
        forwarding = given;
    }

    public ExpiredLeaseSweeper newSweeper() {
        return new ExpiredLeaseSweeper(scope, store, leases, doubts, opener);
    }

    public CaseWorker newWorker() {
        var followUp = new CaseFollowUp(scope, store, outages, unreadableHere);
        return new CaseWorker(scope, store, engine, comparison, outages, crashMarks, followUp, forwarding);
    }

    public CaseWaker newWaker() {
        return new CaseWaker(scope, store, outages, unreadableHere);
    }

    /** A new kind of background work is added here. */
    List<Routine> routines(Retention retention, Optional<Duration> window) {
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
            all.addAll(routinesOfCases());
        }
        return all;
    }

    private List<Routine> routinesOfCases() {
        CaseFeed cases = new CaseFeed(scope, store.tables(), gate, newWorker(), inbox.spareConnections());
        CaseWaker waker = newWaker();
        ConflictReview conflicts = new ConflictReview(scope, store, comparison);
        CasePublishing publishing =
                new CasePublishing(scope, store.tables(), common.stats().publishing());
        feed = cases;
        engine.lanes().add(cases);
        // A database that is idle for long would else have to read all that time again after a restore.
        Predicate<Set<Overview.Job>> isOld = due -> store.database().name() != null
                && due.contains(Overview.Job.PURGE)
                && scope.recordSource().isReady();
        return List.of(
                Routine.when(due -> due.contains(Overview.Job.CASES), Pool.INTERRUPTS, Scheduler.once(() -> {
                    cases.noteDue();
                    engine.lanes().call();
                })),
                Routine.when(due -> due.contains(Overview.Job.PUBLISHING), Pool.PUBLISHING, publishing::round),
                Routine.when(isOld.or(due -> losses.isCheckDue()), Pool.LOSSES, Scheduler.once(losses::check)),
                Routine.when(due -> waker.isDue(), Pool.SWEEPS, Scheduler.once(waker::wakeAll)),
                Routine.when(due -> conflicts.isDue(), Pool.PURGE, conflicts::round),
                Routine.every(
                        InboxJobs.SCAN,
                        Pool.INTERRUPTS,
                        () -> cases.enforceTimeLimits(common.shared().scheduler())));
    }

    /** Tells whether something here needs its background work to go on. */
    boolean isBusy() {
        return !gate.isEmpty()
                || leases.hasUnrecordedOutcomes()
                || journals.hasFinished()
                || (feed != null && feed.isRunning())
                || (scope.source() != null && losses.isCheckDue());
    }

    /** Tells whether a restore might have gone unnoticed, because this instance has partitions that it had not when it last looked. */
    boolean needsCheck() {
        return scope.source() != null && gate.isOpen() && losses.isUnchecked() && losses.isCheckDue();
    }

    void deleteFinishedJournals() {
        journals.deleteFinished();
    }

    /** Takes no more work. What is running goes on. */
    void close() {
        gate.close();
        Optional.ofNullable(feed).ifPresent(engine.lanes()::remove);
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

    String name() {
        return scope.name();
    }

    ScopeSettings settings() {
        return scope;
    }

    Store store() {
        return store;
    }

    Witnesses witnesses() {
        return witnesses;
    }

    public ScopeEngine engine() {
        return engine;
    }

    public LossWatch losses() {
        return losses;
    }

    DeliveryGate gate() {
        return gate;
    }
}
