package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.LeaseExpiredException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.transaction.OpenTransaction;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;

/** The claim commits before the work, so that an attempt which never reports back is known to have begun. */
abstract sealed class LeasedAttempt extends Attempt permits ExternalAttempt, StepAttempt {

    final Lease lease;

    /** Whether the work ran to its end, but somebody had ended the attempt meanwhile. */
    boolean lostClaim;

    private boolean returned;
    private boolean leftInterrupt;
    private volatile Runnable abort = () -> {};

    LeasedAttempt(ScopeContext scope, List<Claim> claims, Work work, BatchCursor cursor, LeaseKeeper leases) {
        super(scope, claims, work, cursor, leases);
        this.lease = new Lease(claims, scope.lease(), this::giveUp);
    }

    /** Called once the claim has committed. Returns what becomes of the work's sends. */
    abstract Sends.Mode prepare();

    /** Called when the work has returned. Throws unless all its effects are known to have happened. */
    abstract void confirm() throws Throwable;

    /** Ends an attempt whose work has begun, and whose success is not known to have committed. */
    abstract void end(Throwable failure);

    @Override
    void run() {
        if (!commitClaims()) {
            return;
        }
        leases.keepAlive(lease);
        try {
            commit(prepare(), this::performAndSucceed);
        } catch (Throwable failure) {
            leases.release(lease);
            if (started) {
                end(failure);
            } else {
                leases.withdraw(claims, "The work did not start");
                deferAfterDatabaseError(failure);
            }
        } finally {
            leases.release(lease);
            if (leftInterrupt) {
                Thread.currentThread().interrupt();
            }
        }
    }

    @Override
    final boolean hasClaim() {
        return lease.answerWork();
    }

    /**
     * Runs on another thread. The attempt becomes a doubt, so that its partition can go on. Its signs of life go on too, and keep
     * everybody from running it again. A caller may wait as long as it likes, so only a record's work is stopped.
     */
    private void giveUp() {
        String error = "The work hangs: it has not returned for "
                + leases.longestCall().toSeconds()
                + " s. Nothing runs it again while its process lives, so restart that instance if it never returns";
        for (Claim claim : claims) {
            InboxRow row = scope.tables().inbox().read(claim.hash());
            if (row != null && row.state() == State.PROCESSING && row.attempt() == claim.attempt) {
                new CaseOpener(scope).doubtOfOthers(claim.operation, row, error);
            }
        }
        boolean ofRecord = !claims.get(0).operation.isCall();
        // Under the lease's lock the work cannot end, so its connection has not gone on to another transaction.
        synchronized (lease) {
            if (!lease.noteGivenUp(ofRecord) || !ofRecord) {
                return;
            }
            abort.run();
        }
        scope.outage().noteInterrupt();
        scope.stats().noteLateCase();
        work.abandon();
    }

    private boolean commitClaims() {

        try {
            if (isOneNewKey()) {
                scope.store().marks().claim(claims.get(0), leased());
            } else {
                scope.store().commitDurably(tables -> {
                    claim(tables, claims, leased());
                    fenceCase(tables);
                });
            }
            return true;
        } catch (LostRace | InboxException e) {
            if (!Trouble.of(e).isBusy()) {
                leases.withdraw(claims, "The claim's commit went unanswered");
            }
            deferAfterDatabaseError(e);
            return false;
        }
    }

    private List<Claim> performAndSucceed(OpenTransaction transaction) throws Throwable {
        abort = transaction::abort;
        transaction.markStart();
        // The claim's commit, or the wait for a connection, may have outlasted the lease.
        LostRace.unless(lease.stands());
        boolean stopped;
        lease.beginWork();
        try {
            perform(transaction);
            returned = true;
            confirm();
        } finally {
            stopped = lease.endWork();
        }
        if (stopped) {
            throw new LeaseExpiredException();
        }
        // It would end the wait for a connection, and finished work would be in doubt.
        leftInterrupt = Thread.interrupted();
        transaction.stopMarking();
        succeed(transaction, claims, lease.since, () -> {
            lostClaim = true;
            return new IllegalStateException(
                    "Attempt " + claims.get(0).attempt + " ran to its end, but no longer had the claim");
        });
        return claims;
    }

    /** Tells whether the work was over before a reconciler could be asked about it. */
    final boolean stoppedInTime(Throwable failure) {
        // Work that asked for its claim began no call without it, and its last call had reconcile-after to land.
        boolean asked = Failures.find(failure, LeaseExpiredException.class) != null && !returned;
        return lease.stoppedWithin(asked ? scope.reconcileAfter() : Duration.ZERO);
    }

    /** Only a slow attempt can have been ended by others, and then no lease will bring its doubt to light. */
    final void recordLaterIfSlow(Claim claim, Supplier<Outcome<Object>> doubt) {
        if (System.nanoTime() - lease.since > scope.lease().toNanos()) {
            recordLater(claim, doubt);
        }
    }

    final void recordLater(Claim claim, Supplier<Outcome<Object>> doubt) {
        leases.recordLater(claim.hash(), () -> !doubt.get().equals(CaseOpener.UNRECORDED));
    }
}
