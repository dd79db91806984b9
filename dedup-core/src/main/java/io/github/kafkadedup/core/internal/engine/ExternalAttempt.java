package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.LeaseExpiredException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.InboxTable.Terms;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** The claim commits before the work, so that an attempt which never reports back is known to have begun. */
final class ExternalAttempt extends Attempt {
    private final long owner = ThreadLocalRandom.current().nextLong();
    private final Lease lease;
    private final LeaseKeeper leases;

    private boolean returned;

    ExternalAttempt(ScopeContext scope, List<Claim> claims, Work work, BatchCursor cursor, LeaseKeeper leases) {
        super(scope, claims, work, cursor);
        this.lease = new Lease(claims, scope.lease());
        this.leases = leases;
    }

    @Override
    void run() {
        if (!commitClaims()) {
            return;
        }
        leases.keepAlive(lease);
        try {
            cursor.committed(scope.transaction().run(Sends.Mode.AWAITED, this::performAndSucceed));
        } catch (Throwable failure) {
            leases.release(lease);
            if (started) {
                end(failure);
            } else {
                leases.withdraw(claims, owner, "The work did not start");
                deferAfterDatabaseError(failure);
            }
        } finally {
            leases.release(lease);
        }
    }

    @Override
    boolean hasClaim() {
        return lease.answerWork();
    }

    private boolean commitClaims() {
        Terms terms = new Terms(
                scope.name(), InboxTransition.CLAIM, owner, scope.lease().toMillis());
        try {
            scope.store()
                    .commitDurably(claims.size() == 1 && !claims.get(0).hasHistory(), tables -> claim(tables, terms));
            return true;
        } catch (LostRace | InboxException e) {
            if (!Trouble.of(e).isBusy()) {
                leases.withdraw(claims, owner, "The claim's commit went unanswered");
            }
            deferAfterDatabaseError(e);
            return false;
        }
    }

    private List<Claim> performAndSucceed(Tables tables) throws Throwable {
        tables.session().markStart();
        // The claim's commit, or the wait for a connection, may have outlasted the lease.
        LostRace.unless(lease.stands());
        boolean stopped;
        lease.beginWork();
        try {
            perform(tables);
            returned = true;
            Sends.current().awaitConfirmations();
        } finally {
            stopped = lease.endWork();
        }
        if (stopped) {
            throw new LeaseExpiredException();
        }
        tables.session().requireStartStands();
        for (Claim claim : claims) {
            boolean inTime = succeedFrom(State.PROCESSING, tables, claim);
            if (!inTime && !succeedFrom(State.UNKNOWN, tables, claim)) {
                throw new IllegalStateException(
                        "Attempt " + claim.attempt + " ran to its end, but no longer had the claim");
            }
            if (!inTime || claim.hasHistory()) {
                closeCases(tables, claim);
            }
        }
        return claims;
    }

    /** An exception in {@code retryOn} clears the claim that it names and those behind it, which were not reached. */
    private void end(Throwable failure) {
        int cleared = blamed != null
                        && Failures.provesNoEffect(failure, scope.action().retryOn())
                ? claims.indexOf(blamed)
                : claims.size();
        // Work that asked for its claim began no call without it, and its last call had reconcile-after to land.
        boolean asked = Failures.find(failure, LeaseExpiredException.class) != null && !returned;
        boolean stoppedInTime = lease.stoppedWithin(asked ? scope.reconcileAfter() : Duration.ZERO);
        boolean recorded = true;
        CaseOpener caseOpener = new CaseOpener(scope);
        for (Claim claim : claims.subList(0, cleared)) {
            // Cases are replayed in the order of their opening, so none is opened behind one that could not be.
            if (recorded) {
                Outcome<Object> outcome = caseOpener.doubt(claim, failure, stoppedInTime);
                cursor.decide(claim.index, outcome);
                recorded = Engine.isSettled(outcome);
            }
            // Only a slow attempt can have been ended by others, and then no lease will bring that to light.
            if (!recorded && System.nanoTime() - lease.since > scope.lease().toNanos()) {
                leases.recordLater(claim, () -> Engine.isSettled(caseOpener.doubt(claim, failure, stoppedInTime)));
            }
        }
        if (cleared < claims.size()) {
            leases.withdraw(claims.subList(cleared, claims.size()), owner, Failures.describe(failure));
            cursor.decide(claims.get(cleared).index, new Outcome.Failed<>(failure));
        }
    }
}
