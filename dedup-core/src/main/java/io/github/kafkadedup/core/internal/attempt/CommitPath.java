package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.CommitOrder;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.MoveTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.transaction.Transactions;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.Sends;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;

/**
 * The statements of an attempt, in each {@link CommitOrder}. In none does a success stand before the work has ended, so work
 * that commits by itself and then fails is not taken for done. What follows a failure is up to the caller.
 */
public record CommitPath(
        ScopeSettings scope, Store store, SendingTransaction transaction, PendingHooks hooks, WorkCaller caller) {
    private static final int CLAIM_WAIT_SECONDS = 2;
    private static final Duration QUICK = Duration.ofSeconds(1);

    /** What runs inside a transaction. */
    interface Body {
        void run(Transactions.Open transaction) throws Throwable;
    }

    /** The claim still decides: if a copy runs elsewhere at the same time, one of the two rolls back. */
    void workClaimCommit(Attempt attempt) throws Throwable {
        commit(attempt, Sends.Mode.STORED, open -> {
            fenceCase(open.tables(), attempt);
            // A commit of the work's own must take a claim along, or nothing would show that a part of the work stands.
            open.beforeOwnCommit(() -> claimInside(open, attempt));
            caller.call(attempt, () -> true, null);

            if (attempt.claimedInside) {
                succeedInside(open, attempt);
            } else {
                open.endWith(attempt.isOneNewKey(), tables -> claimAsSucceeded(open, tables, attempt));
            }
        });
    }

    void claimWorkSucceedCommit(Attempt attempt) throws Throwable {
        commit(attempt, Sends.Mode.STORED, open -> {
            claimInside(open, attempt);
            fenceCase(open.tables(), attempt);
            caller.call(attempt, () -> true, null);

            succeedInside(open, attempt);
        });
    }

    /** The first of a leased attempt's two transactions. A new key shares it with those of other threads. */
    void claimCommit(Attempt attempt) {

        if (attempt.isOneNewKey()) {
            store.leasedWrites().claim(attempt.first(), withLease());
        } else {
            store.commitDurably(tables -> {
                claim(tables, attempt.claims, withLease());
                fenceCase(tables, attempt);
            });
        }
    }

    /** Called when the claims have committed, and the work has not begun. The claim is a witness, although no offset rests on it. */
    void confirmClaim(Attempt attempt) {
        attempt.guard.confirm(attempt.first(), store::tables);
        attempt.guard.committed(
                attempt.first(), Witness.ofAttempt(attempt.first().attempt(), false));
    }

    /** The second of a leased attempt's two transactions. */
    void workSucceedCommit(Attempt attempt, Sends.Mode mode, Body work) throws Throwable {
        commit(attempt, mode, open -> {
            open.noticeRestarts();
            work.run(open);
            succeed(open, attempt, () -> {
                attempt.lostClaim = true;
                return new IllegalStateException(
                        "Attempt " + attempt.first().attempt() + " ran to its end, but no longer had the claim");
            });
        });
    }

    private void commit(Attempt attempt, Sends.Mode mode, Body body) throws Throwable {
        transaction.run(
                attempt.tenant(),
                mode,
                hooks.of(() -> attempt.reached().stream().map(Claim::operation).toList()),
                open -> {
                    attempt.abort = open::abort;
                    body.run(open);
                    return true;
                });
        attempt.guard.committed(attempt.first(), Witness.DONE);
        attempt.cursor.committed(attempt.reached());
    }

    /** A move waits for the claims that it can see, and a little longer for those that it cannot. Called behind the flush, which may wait. */
    private static void requireNoMove(Transactions.Open open, Attempt attempt) {
        String tenant = attempt.tenant();
        if (tenant != null && attempt.began.isOlderThan(MoveTable.WORK_LASTS)) {
            attempt.claimingLast = true;
            LostRace.unless(open.tables().moves().stage(tenant) == null);
        }
    }

    private InboxTable.Terms withLease() {
        return new InboxTable.Terms(
                scope.name(), InboxTransition.CLAIM, scope.lease().toMillis(), scope.effects() == Effects.STEPS);
    }

    private static void claim(Tables tables, List<Claim> claims, InboxTable.Terms terms) {
        tables.waitingAtMost(CLAIM_WAIT_SECONDS + claims.size() / 1000).inbox().claim(claims, terms);
    }

    private void claimInside(Transactions.Open open, Attempt attempt) {
        if (!attempt.claimedInside) {
            claim(open.tables(), attempt.claims, withLease());
            attempt.claimedInside = true;
            attempt.guard.confirm(attempt.first(), open::tables);
        }
    }

    private void claimAsSucceeded(Transactions.Open open, Tables tables, Attempt attempt) {
        requireNoMove(open, attempt);
        attempt.claimingLast = true;
        attempt.guard.confirm(attempt.first(), open::tables);
        attempt.guard.beforeLastWrite();
        claim(tables, attempt.reached(), new InboxTable.Terms(scope.name(), InboxTransition.CLAIM_AS_SUCCEEDED));
        attempt.reached().stream().filter(Claim::hasHistory).forEach(claim -> closeCases(tables, claim));
    }

    /** Makes a replay and a person's decision on its case exclude each other. */
    private static void fenceCase(Tables tables, Attempt attempt) {
        if (attempt.first().operation().origin() instanceof Origin.Replayed taken) {
            tables.waitingAtMost(CLAIM_WAIT_SECONDS).cases().fence(taken);
        }
    }

    private void succeedInside(Transactions.Open open, Attempt attempt) {
        open.tables().inbox().unclaim(attempt.notReached());
        // The work may have swallowed the SQL error that ended the transaction, and with it the claim.
        succeed(open, attempt, Session::aborted);
    }

    /** Takes what gives the exception for a claim that no longer stands. */
    private void succeed(Transactions.Open open, Attempt attempt, Supplier<RuntimeException> lost) {
        List<Claim> done = attempt.reached();
        // A slow attempt may find its row UNKNOWN, and has more to write then.
        boolean isQuick = !attempt.began.isOlderThan(
                Collections.min(List.of(QUICK, scope.lease().dividedBy(4))));
        open.endWith(attempt.isOneNewKey() && isQuick, tables -> {
            if (attempt.claimedInside) {
                requireNoMove(open, attempt);
            }
            attempt.guard.beforeLastWrite();
            InboxTable inbox = tables.inbox();
            int missing = done.size()
                    - (attempt.work.resultType() == null
                            ? inbox.succeed(done)
                            : done.stream()
                                    .mapToInt(claim -> inbox.succeed(List.of(claim)))
                                    .sum());
            for (Claim claim : done) {
                boolean late = missing > 0
                        && inbox.move(
                                claim.hash(),
                                claim.attempt(),
                                State.UNKNOWN,
                                InboxTransition.SUCCEED,
                                claim.storedResult(),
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
    private static void closeCases(Tables tables, Claim claim) {
        HistoryEntry history = HistoryEntry.byEngine("succeeded", "attempt " + claim.attempt());
        Long own = claim.operation().origin() instanceof Origin.Replayed taken ? taken.caseId() : null;
        tables.cases().closeAll(claim.hash(), own, history);
    }
}
