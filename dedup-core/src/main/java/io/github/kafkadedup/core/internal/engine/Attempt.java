package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.recovery.TimeLimit;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.steps.StepRun;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.transaction.OpenTransaction;
import io.github.kafkadedup.core.internal.transaction.WorkTransaction;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One try at running claimed operations. The kinds of effects differ in when the claim commits. */
abstract sealed class Attempt permits TransactionalAttempt, LeasedAttempt {
    private static final int CLAIM_WAIT_SECONDS = 2;
    private static final long QUICK = Duration.ofSeconds(1).toNanos();
    private static final long LONGEST_GROUP_NANOS = Duration.ofMillis(500).toNanos();

    final ScopeContext scope;
    final List<Claim> claims;
    final Work work;
    final BatchCursor cursor;
    final LeaseKeeper leases;

    /** Whether the work has been entered. */
    boolean started;

    /** How many of the claims it has been entered for. */
    int entered;

    /** The claim that a failure of the work names, if any. */
    @Nullable
    Claim blamed;

    /** What the work threw. A rollback that fails too would hide it. */
    @Nullable
    Throwable thrown;

    Attempt(ScopeContext scope, List<Claim> claims, Work work, BatchCursor cursor, LeaseKeeper leases) {
        this.scope = scope;
        this.leases = leases;
        this.claims = claims;
        this.work = work;
        this.cursor = cursor;
    }

    abstract void run();

    /** A claim that is not committed is held by its transaction, and cannot run out. */
    boolean hasClaim() {
        return true;
    }

    @Nullable
    StepRun steps() {
        return null;
    }

    final boolean isOneNewKey() {
        return claims.size() == 1 && !claims.get(0).hasHistory();
    }

    /** Runs the body in the work's transaction, and takes note of the claims that it returns as committed. */
    final void commit(Sends.Mode mode, WorkTransaction.Body<List<Claim>> body) throws Throwable {
        PendingHooks hooks = new PendingHooks(
                scope,
                leases,
                () -> claims.subList(0, entered).stream()
                        .map(claim -> claim.operation)
                        .toList());
        cursor.committed(scope.transaction().run(mode, hooks, body));
    }

    /** Returns the terms of claims that come before their work. */
    final InboxTable.Terms leased() {
        return new InboxTable.Terms(
                scope.name(),
                InboxTransition.CLAIM,
                scope.lease().toMillis(),
                scope.action().effects() == Effects.STEPS);
    }

    final void claim(Tables tables, List<Claim> some, InboxTable.Terms terms) {
        tables.waitingAtMost(CLAIM_WAIT_SECONDS + some.size() / 1000).inbox().claim(some, terms);
    }

    /** Makes a replay and a person's decision on its case exclude each other. */
    final void fenceCase(Tables tables) {
        if (claims.get(0).operation.origin() instanceof Origin.Replayed taken) {
            tables.waitingAtMost(CLAIM_WAIT_SECONDS).cases().fence(taken);
        }
    }

    /** Decides what follows when the claims could not be written, or the database failed under them. */
    final void deferAfterDatabaseError(Throwable failure) {
        int first = claims.get(0).index;
        Trouble trouble = Trouble.of(failure);
        if (trouble == Trouble.LOST_RACE || (!started && claims.size() == 1 && trouble == Trouble.DEADLOCK)) {
            cursor.lostRace(first);
        } else if (!trouble.isBusy()) {
            scope.stats().databaseAway(failure);
            cursor.defer(first, Obstacle.DATABASE_AWAY);
        } else if (claims.size() > 1) {
            cursor.goOneByOne();
        } else {
            cursor.defer(first, Obstacle.BUSY);
        }
    }

    /** A record whose SQL fails again and again while the inbox answers would otherwise be deferred for ever. */
    final boolean isAtFault(Claim claim) {
        if (scope.rollbacks().isFree(claim.hash()) && !scope.outage().isOn()) {
            return false;
        }
        try {
            // A commit whose answer was lost may have gone through.
            InboxRow row = scope.tables().inbox().read(claim.hash());
            return row == null || !row.isFinal();
        } catch (InboxException away) {
            return false;
        }
    }

    /** Runs the work, and returns the claims that it got to: a group of single records is bounded in time. */
    final List<Claim> perform(OpenTransaction transaction) throws Throwable {
        try (TimeLimit.Held held = TimeLimit.hold(transaction::abort)) {
            started = true;
            Optional.ofNullable(steps()).ifPresent(run -> run.beginIn(transaction));
            return callWork();
        }
    }

    private List<Claim> callWork() throws Throwable {
        if (work.takesBatches()) {
            call(claims);
            return claims;
        }
        long end = System.nanoTime() + LONGEST_GROUP_NANOS;
        int done = 0;
        do {
            Claim claim = claims.get(done);
            claim.result = call(List.of(claim));
            claim.storedResult = scope.results().write(claim.result, work.resultType());
        } while (++done < claims.size() && System.nanoTime() - end < 0 && scope.takesWork());
        return claims.subList(0, done);
    }

    private @Nullable Object call(List<Claim> together) throws Throwable {
        entered += together.size();
        List<Integer> indexes = new ArrayList<>(together.size());
        List<RunningAttempt> attempts = new ArrayList<>(together.size());
        for (Claim claim : together) {
            indexes.add(claim.index);
            attempts.add(new RunningAttempt(claim.operation, claim.attempt, this::hasClaim, steps()));
        }
        try {
            return RunningAttempt.during(scope.name(), attempts, () -> work.run(indexes));
        } catch (Throwable failure) {
            thrown = failure;
            int culprit = together.size() == 1 ? 0 : work.blame(indexes, failure);
            blamed = culprit < 0 ? null : together.get(culprit);
            throw failure;
        }
    }

    /**
     * Records the success of claims that came before their work.
     *
     * @param since when they were written
     * @param lost gives the exception for a claim that no longer stands
     */
    final void succeed(OpenTransaction transaction, List<Claim> done, long since, Supplier<RuntimeException> lost) {
        // A slow attempt may find its row UNKNOWN, and has more to write then.
        boolean oneRow = isOneNewKey()
                && System.nanoTime() - since < Math.min(QUICK, scope.lease().toNanos() / 4);
        transaction.endWith(oneRow, tables -> {
            InboxTable inbox = tables.inbox();
            int missing = done.size()
                    - (work.resultType() == null
                            ? inbox.succeed(done)
                            : done.stream()
                                    .mapToInt(claim -> inbox.succeed(List.of(claim)))
                                    .sum());
            for (Claim claim : done) {
                boolean late = missing > 0
                        && inbox.move(
                                claim.hash(),
                                claim.attempt,
                                State.UNKNOWN,
                                InboxTransition.SUCCEED,
                                claim.storedResult,
                                null);
                missing -= late ? 1 : 0;
                if (late || claim.hasHistory()) {
                    closeCases(tables, claim);
                }
            }
            if (missing > 0) {
                throw lost.get();
            }
        });
    }

    /** Closes, in the transaction of its success, the cases that an operation had. */
    final void closeCases(Tables tables, Claim claim) {
        HistoryEntry history = HistoryEntry.byEngine("succeeded", "attempt " + claim.attempt);
        Long own = claim.operation.origin() instanceof Origin.Replayed taken ? taken.caseId() : null;
        tables.cases().closeAll(claim.hash(), own, history);
    }
}
