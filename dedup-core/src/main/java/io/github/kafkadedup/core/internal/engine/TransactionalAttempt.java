package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.InboxTable.Terms;
import io.github.kafkadedup.core.internal.store.OpenTransaction;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Claim, work and success share one transaction, so a crash at any point leaves either all or nothing. */
final class TransactionalAttempt extends Attempt {
    private static final Logger LOG = LoggerFactory.getLogger(TransactionalAttempt.class);

    TransactionalAttempt(ScopeContext scope, List<Claim> claims, Work work, BatchCursor cursor) {
        super(scope, claims, work, cursor);
    }

    /** Without the outbox a rollback would not take the work's sends back. */
    static boolean canClaimLate(ScopeContext scope) {
        return scope.action().effects() == Effects.TRANSACTIONAL
                && scope.transaction().usesOutbox()
                && scope.transaction().transaction().canCommitWithLastWrite();
    }

    @Override
    void run() {
        boolean late = isOneNewKey() && claims.get(0).mayComeLate && work.resultType() == null;
        try {
            cursor.committed(
                    scope.transaction().run(Sends.Mode.STORED, late ? this::performAndClaim : this::claimAndPerform));
        } catch (Throwable failure) {
            if (!late || !yieldsToACopy()) {
                end(failure, Trouble.of(failure));
            }
        }
    }

    /** Saves a round trip. The claim still decides: if the lock has failed to keep a copy away, one of the two rolls back. */
    private List<Claim> performAndClaim(OpenTransaction transaction) throws Throwable {
        transaction.endWith(last -> claim(last, new Terms(scope.name(), InboxTransition.CLAIM_AS_SUCCEEDED)));
        return perform(transaction);
    }

    /** Work that ran before its claim may have failed on what a copy wrote meanwhile, and is not to blame for that. */
    private boolean yieldsToACopy() {
        Claim claim = claims.get(0);
        InboxRow row = scope.tables().inbox().read(claim.hash());
        if (row != null && row.isFinal()) {
            cursor.lostRace(claim.index);
        } else if (row != null) {
            cursor.defer(claim.index, Outcome.Obstacle.BUSY);
        }
        return row != null;
    }

    private void end(Throwable failure, Trouble trouble) {
        Claim first = claims.get(0);
        boolean ofRecordsWork = started && trouble != Trouble.NONE && !first.operation.isCall();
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
        Tables tables = transaction.tables();
        boolean hasResults = work.resultType() != null;
        boolean readsBack = !hasResults && tables.session().hasAborted() == null;
        InboxTransition transition = hasResults ? InboxTransition.CLAIM : InboxTransition.CLAIM_AS_SUCCEEDED;
        Terms terms = new Terms(scope.name(), transition, readsBack, null, false);
        BooleanSupplier hadNoError = readsBack ? transaction.watchForErrors() : () -> false;
        claim(tables, terms);
        List<Claim> done = perform(transaction);
        if (hasResults && isOneNewKey()) {
            transaction.endWith(last -> requireClaim(succeedFrom(State.PROCESSING, last, done.get(0))));
            return done;
        }
        requireClaim(
                hasResults
                        ? done.stream().allMatch(claim -> succeedFrom(State.PROCESSING, tables, claim))
                        : readsBack
                                ? hadNoError.getAsBoolean() || tables.inbox().isOwnedBy(claims.get(0))
                                : Boolean.FALSE.equals(tables.session().hasAborted()));
        tables.inbox().unclaim(claims.subList(done.size(), claims.size()), terms);
        done.stream().filter(Claim::hasHistory).forEach(claim -> closeCases(tables, claim));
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

    /** A listener may swallow the SQL error that ended the transaction, and with it the claim. */
    private static void requireClaim(boolean stands) {
        if (!stands) {
            throw Session.aborted();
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
