package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.LeaseExpiredException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.steps.StepRun;
import io.github.kafkadedup.core.internal.transaction.Transactions;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.time.Duration;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** An attempt at work that makes outside calls. Its claim commits first, and is kept alive while the work runs. */
abstract sealed class LeasedAttempt permits ExternalAttempt, StepAttempt {
    final Attempt attempt;
    final Lease lease;
    final LeaseKeeper leases;
    final DatabaseFailures failures;
    private final CommitPath path;
    private boolean returned;
    private boolean leftInterrupt;

    LeasedAttempt(Attempt attempt, CommitPath path, LeaseKeeper leases, DatabaseFailures failures) {
        this.attempt = attempt;
        this.path = path;
        this.leases = leases;
        this.failures = failures;
        this.lease = leases.newLease();
    }

    /** Called once the claim has committed. Returns what becomes of the work's sends. */
    abstract Sends.Mode prepare();

    /** Returns null for work without steps. */
    @Nullable
    StepRun stepsIn(Transactions.Open transaction) {
        return null;
    }

    /** Called when the work has returned. Throws unless all its effects are known to have happened. */
    abstract void confirm() throws Throwable;

    /** Ends an attempt whose work has begun, and whose success is not known to have committed. */
    abstract void end(Throwable failure);

    void run() {
        try {
            path.transaction().transaction().tryTenant(attempt.tenant());
        } catch (RuntimeException e) {
            failures.defer(attempt, e);
            return;
        }
        try {
            path.claimCommit(attempt);
        } catch (LostRace | InboxException e) {
            if (!Trouble.of(e).isBusy()) {
                leases.withdraw(attempt.claims, "The claim's commit went unanswered");
            }
            failures.defer(attempt, e);
            return;
        }
        leases.keepAlive(lease, attempt);
        try {
            path.confirmClaim(attempt);
            path.workSucceedCommit(attempt, prepare(), this::work);
        } catch (Throwable failure) {
            leases.release(lease);
            if (attempt.hasStarted()) {
                end(failure);
            } else {
                leases.withdraw(attempt.claims, "The work did not start");
                failures.defer(attempt, failure);
            }
        } finally {
            leases.release(lease);
            if (leftInterrupt) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void work(Transactions.Open transaction) throws Throwable {
        // The claim's commit, or the wait for a connection, may have outlasted the lease.
        LostRace.unless(lease.stands());
        boolean stopped;
        lease.beginWork();
        try {
            path.caller().call(attempt, lease::answerWork, stepsIn(transaction));
            returned = true;
            confirm();
        } finally {
            stopped = lease.endWork();
        }
        if (stopped) {
            throw new LeaseExpiredException();
        }
        // An interrupt that the work has left would end the wait for a connection, and put finished work in doubt.
        leftInterrupt = Thread.interrupted();
    }

    /** Tells whether the work was over before a reconciler could be asked about it. */
    final boolean stoppedInTime(Throwable failure) {
        // Work that asked for its claim began no call without it, and its last call had reconcile-after to land.
        boolean asked = Failures.find(failure, LeaseExpiredException.class) != null && !returned;
        return lease.stoppedWithin(asked ? path.scope().reconcileAfter() : Duration.ZERO);
    }

    /** Only a slow attempt can have been ended by others, and then no lease will bring its doubt to light. */
    final void recordLaterIfSlow(Claim claim, Supplier<Outcome<Object>> doubt) {
        if (lease.since.isOlderThan(path.scope().lease())) {
            recordLater(claim, doubt);
        }
    }

    final void recordLater(Claim claim, Supplier<Outcome<Object>> doubt) {
        leases.recordLater(claim.hash(), () -> !doubt.get().equals(Doubts.UNRECORDED));
    }
}
