package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.recovery.TimeLimit;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.InboxTable.Terms;
import io.github.kafkadedup.core.internal.transaction.OpenTransaction;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Hint;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Claim, work and success share one transaction, so a crash at any point leaves either all or nothing.
 *
 * <p>Where the scope {@linkplain ScopeContext#claimsLast claims last}, a record runs and then writes its row as SUCCEEDED. Everything
 * else claims, runs and then succeeds. Either way no success stands before the work has ended, so work that commits by itself and
 * then fails is not taken for done.
 */
final class TransactionalAttempt extends Attempt {
    private static final Logger LOG = LoggerFactory.getLogger(TransactionalAttempt.class);

    private final Set<UUID> runningHere;
    private boolean claimedEarly;
    private boolean claiming;

    /** Takes the keys that this instance is running before their claims. */
    TransactionalAttempt(
            ScopeContext scope,
            List<Claim> claims,
            Work work,
            BatchCursor cursor,
            LeaseKeeper leases,
            Set<UUID> runningHere) {
        super(scope, claims, work, cursor, leases);
        this.runningHere = runningHere;
    }

    @Override
    void run() {
        // A caller is told that its first request is still running, which only a claim can show.
        if (scope.claimsLast() && !claims.get(0).operation.isCall()) {
            runAloneAndClaim();
            return;
        }
        try {
            commit(Sends.Mode.STORED, this::claimAndPerform);
        } catch (Throwable failure) {
            if (!started || !endsInDoubt(failure)) {
                end(failure, Trouble.of(failure));
            }
        }
    }

    private void runAloneAndClaim() {
        List<UUID> own =
                claims.stream().map(Claim::hash).takeWhile(runningHere::add).toList();
        AtomicBoolean left = new AtomicBoolean();
        Runnable leave = () -> {
            // A time limit may have done so for a thread that hung, and another may be running the keys by now.
            if (!left.getAndSet(true)) {
                own.forEach(runningHere::remove);
            }
        };
        try (TimeLimit.Held held = TimeLimit.hold(leave)) {
            if (own.size() == claims.size()) {
                commit(Sends.Mode.STORED, this::performAndClaim);
            } else if (claims.size() > 1) {
                cursor.halve(claims);
            } else {
                cursor.defer(claims.get(0).index, Outcome.Obstacle.BUSY);
            }
        } catch (Throwable failure) {
            if (!started || !(claimedEarly ? endsInDoubt(failure) : yieldsToACopy())) {
                end(failure, Trouble.of(failure));
            }
        } finally {
            leave.run();
        }
    }

    /** The claim still decides: if a copy runs elsewhere at the same time, one of the two rolls back. */
    private List<Claim> performAndClaim(OpenTransaction transaction) throws Throwable {
        long since = System.nanoTime();
        fenceCase(transaction.tables());
        // A commit of the work's own must take a claim along, or nothing would show that a part of the work stands.
        transaction.beforeOwnCommit(() -> {
            if (!claimedEarly) {
                claim(transaction.tables(), claims, leased());
                claimedEarly = true;
            }
        });
        List<Claim> done = perform(transaction);
        if (claimedEarly) {
            return succeedAfterClaim(transaction, done, since);
        }
        transaction.endWith(isOneNewKey(), tables -> {
            claiming = true;
            claim(tables, done, new Terms(scope.name(), InboxTransition.CLAIM_AS_SUCCEEDED));
            done.stream().filter(Claim::hasHistory).forEach(claim -> closeCases(tables, claim));
        });
        return done;
    }

    /** Work that ran before its claim may have failed on what a copy wrote meanwhile, and is not to blame for that. */
    private boolean yieldsToACopy() {
        Claim first = claims.get(0);
        Map<UUID, InboxRow> rows =
                scope.tables().inbox().read(claims.stream().map(Claim::hash).toList());
        List<InboxRow> changed = claims.stream()
                .flatMap(claim -> Stream.ofNullable(rows.get(claim.hash())).filter(claim::isOvertakenBy))
                .toList();
        if (changed.isEmpty()) {
            return false;
        }
        if (claims.size() == 1 && !changed.get(0).isFinal()) {
            cursor.defer(first.index, Outcome.Obstacle.BUSY);
        } else if (changed.size() == claims.size() && changed.stream().allMatch(InboxRow::isFinal)) {
            cursor.lostRace(first.index);
        } else {
            end(LostRace.happened(), Trouble.LOST_RACE);
        }
        return true;
    }

    /** A claim that outlasts the rollback shows that the work has committed by itself. If nobody can look, its lease will run out. */
    private boolean endsInDoubt(Throwable failure) {
        try {
            if (!scope.tables().inbox().isOwnedBy(claims.get(0))) {
                return false;
            }
        } catch (InboxException away) {
            return false;
        }
        Throwable cause = requireNonNullElse(thrown, failure);
        Hint.add(cause, CaseOpener.COMMITTED_IN_PART);
        leases.withdraw(claims.subList(entered, claims.size()), "The work did not start");
        for (Claim claim : claims.subList(0, entered)) {
            if (!cursor.isStoppedAt(claim.index)) {
                cursor.decide(claim.index, new CaseOpener(scope).doubt(claim, null, cause, false));
            }
        }
        return true;
    }

    private void end(Throwable failure, Trouble trouble) {
        Claim first = claims.get(0);
        // However often it has to wait for another owner's claim, that is no fault of the record.
        boolean keyIsBusy = claiming && (trouble == Trouble.CONTENTION || trouble == Trouble.LOST_RACE);
        boolean ofRecordsWork = started && trouble != Trouble.NONE && !keyIsBusy && !first.operation.isCall();
        if (ofRecordsWork && claims.size() == 1 && isAtFault(first)) {
            blame(requireNonNullElse(thrown, failure));
        } else if (started && !canRunAgain(trouble != Trouble.NONE)) {
            scope.rollbacks().splitGroup(first.hash());
            cursor.defer(first.index, Outcome.Obstacle.INPUT_CHANGED);
        } else if (ofRecordsWork && trouble == Trouble.OUTAGE) {
            // If it is the inbox's database that has gone, the next delivery finds that out, and says so.
            LOG.warn(
                    "Scope {}: {} will come again, because its work lost a database connection: {}",
                    scope.name(),
                    first.operation.position(),
                    Failures.outline(requireNonNullElse(thrown, failure)));
            if (claims.size() > 1) {
                scope.rollbacks().splitGroup(first.hash());
            }
            cursor.defer(first.index, Outcome.Obstacle.DATABASE_AWAY);
        } else if (!started || trouble != Trouble.NONE) {
            deferAfterDatabaseError(failure);
        } else {
            blame(failure);
        }
    }

    /** A rollback does not undo what the work did to its arguments. Only a new delivery gives fresh ones. */
    private boolean canRunAgain(boolean afterTrouble) {
        int again = afterTrouble || blamed == null ? claims.size() : claims.indexOf(blamed);
        return (claims.size() == 1 && !afterTrouble)
                || claims.subList(0, again).stream().allMatch(claim -> work.canRunAgain(claim.index));
    }

    private List<Claim> claimAndPerform(OpenTransaction transaction) throws Throwable {
        long since = System.nanoTime();
        claim(transaction.tables(), claims, leased());
        fenceCase(transaction.tables());
        return succeedAfterClaim(transaction, perform(transaction), since);
    }

    private List<Claim> succeedAfterClaim(OpenTransaction transaction, List<Claim> done, long since) {
        // The work may have swallowed the SQL error that ended the transaction, and with it the claim.
        succeed(transaction, done, since, Session::aborted);
        transaction.tables().inbox().unclaim(claims.subList(done.size(), claims.size()));
        return done;
    }

    /**
     * The claims in front of the culprit have rolled back with it, and come up again in the next round. A failure that
     * names nobody is run again in halves, until its culprit stands alone.
     */
    private void blame(Throwable failure) {
        Claim culprit = claims.size() == 1 ? claims.get(0) : blamed;
        if (culprit == null) {
            cursor.halve(claims);
        } else {
            recordFailure(culprit, Failures.describe(failure));
            cursor.decide(culprit.index, new Outcome.Failed<>(failure));
        }
    }

    private void recordFailure(Claim claim, String error) {
        try {
            scope.store().inTransaction(tables -> {
                InboxTable inbox = tables.waitingAtMost(1).inbox();
                inbox.claim(List.of(claim), new Terms(scope.name(), InboxTransition.FAIL));
                inbox.move(claim.hash(), claim.attempt, State.FAILED, InboxTransition.FAIL, null, error);
            });
        } catch (LostRace | InboxException e) {
            // Another attempt's state stands. And no row at all lets the next attempt run, just as FAILED does.
        }
    }
}
