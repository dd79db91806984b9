package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.LeaseExpiredException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.InboxTable.Terms;
import io.github.kafkadedup.core.internal.store.OpenTransaction;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import org.springframework.util.Assert;

/** The claim commits before the work, so that an attempt which never reports back is known to have begun. */
abstract sealed class LeasedAttempt extends Attempt permits ExternalAttempt, StepAttempt {
    private static final long QUICK = Duration.ofSeconds(1).toNanos();
    final Lease lease;
    final LeaseKeeper leases;

    /** Whether the work ran to its end, but somebody had ended the attempt meanwhile. */
    boolean lostClaim;

    private boolean returned;
    private boolean leftInterrupt;

    LeasedAttempt(ScopeContext scope, List<Claim> claims, Work work, BatchCursor cursor, LeaseKeeper leases) {
        super(scope, claims, work, cursor);
        this.lease = new Lease(claims, scope.lease());
        this.leases = leases;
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
            cursor.committed(scope.transaction().run(prepare(), this::performAndSucceed));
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

    private boolean commitClaims() {
        Terms terms = new Terms(
                scope.name(),
                InboxTransition.CLAIM,
                true,
                scope.lease().toMillis(),
                scope.action().effects() == Effects.STEPS);
        try {
            if (isOneNewKey()) {
                scope.store().marks().claim(claims.get(0), terms);
            } else {
                scope.store().commitDurably(tables -> claim(tables, terms));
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
        transaction.requireStartStands();
        // A slow attempt may find its row UNKNOWN, and has more to write then.
        if (isOneNewKey()
                && System.nanoTime() - lease.since
                        < Math.min(QUICK, scope.lease().toNanos() / 4)
                && lease.stands()
                && scope.transaction().transaction().canCommitWithLastWrite()) {
            transaction.endWith(last -> LostRace.unless(succeedFrom(State.PROCESSING, last, claims.get(0))));
            return claims;
        }
        Tables tables = transaction.tables();
        for (Claim claim : claims) {
            boolean inTime = succeedFrom(State.PROCESSING, tables, claim);
            lostClaim = !inTime && !succeedFrom(State.UNKNOWN, tables, claim);
            Assert.state(!lostClaim, () -> "Attempt " + claim.attempt + " ran to its end, but no longer had the claim");
            if (!inTime || claim.hasHistory()) {
                closeCases(tables, claim);
            }
        }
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
        leases.recordLater(claim, () -> !doubt.get().equals(CaseOpener.UNRECORDED));
    }
}
