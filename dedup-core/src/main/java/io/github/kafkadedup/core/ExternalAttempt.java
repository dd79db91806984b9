package io.github.kafkadedup.core;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** The claim commits before the work, so that an attempt which never reports back is known to have begun. */
final class ExternalAttempt extends Attempt {
    private final long owner = ThreadLocalRandom.current().nextLong();
    private final Lease lease;
    private final Leases leases;
    private final Parking parking;
    private boolean returned;

    ExternalAttempt(
            ScopeContext scope, List<Claim> claims, Work work, Progress progress, Leases leases, Parking parking) {
        super(scope, claims, work, progress);
        this.lease = new Lease(claims, scope.lease());
        this.leases = leases;
        this.parking = parking;
    }

    @Override
    void run() {
        if (!commitClaims()) {
            return;
        }
        leases.keepAlive(lease);
        try {
            progress.committed(scope.transaction().run(this::performAndSucceed));
        } catch (Throwable failure) {
            leases.release(lease);
            if (started) {
                end(failure);
            } else {
                leases.withdraw(claims, owner, "The work did not start");
                stumble(failure);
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
        Inbox.Terms terms = new Inbox.Terms(
                scope.name(), State.PROCESSING, owner, scope.lease().toMillis());
        try {
            if (scope.database().commitsLazily()) {
                scope.database().inTransaction(session -> {
                    session.update("SET LOCAL synchronous_commit = on");
                    claim(session, terms);
                });
            } else if (claims.size() == 1 && !claims.get(0).hasHistory()) {
                // A single statement commits by itself, which saves a round trip.
                scope.database().run(session -> {
                    claim(session, terms);
                    return true;
                });
            } else {
                scope.database().inTransaction(session -> claim(session, terms));
            }
            return true;
        } catch (LostRace | InboxException e) {
            if (e instanceof InboxException && !Failures.isContention(e)) {
                leases.withdraw(claims, owner, "The claim's commit went unanswered");
            }
            stumble(e);
            return false;
        }
    }

    private List<Claim> performAndSucceed(Session session) throws Throwable {
        session.markStart();
        // The claim's commit, or the wait for a connection, may have outlasted the lease.
        LostRace.unless(lease.stands());
        boolean stopped;
        lease.beginWork();
        try {
            perform();
            returned = true;
        } finally {
            stopped = lease.endWork();
        }
        if (stopped) {
            throw new LeaseExpiredException();
        }
        session.requireStartStands();
        for (Claim claim : claims) {
            boolean inTime = succeedFrom(State.PROCESSING, session, claim);
            if (!inTime && !succeedFrom(State.UNKNOWN, session, claim)) {
                throw new IllegalStateException(
                        "Attempt " + claim.attempt + " ran to its end, but no longer had the" + " claim");
            }
            if (!inTime || claim.hasHistory()) {
                closeCases(session, claim);
            }
        }
        return claims;
    }

    /** An exception in {@code retryOn} clears the claim that it names and those behind it, which were not reached. */
    private void end(Throwable failure) {
        int cleared = blamed != null && Failures.provesNoEffect(failure, scope.definition().retryOn)
                ? claims.indexOf(blamed)
                : claims.size();
        // Work that asked for its claim began no call without it, and its last call had reconcile-after to land.
        boolean asked = Failures.find(failure, LeaseExpiredException.class) != null && !returned;
        boolean stoppedInTime = lease.stoppedWithin(asked ? scope.reconcileAfter() : Duration.ZERO);
        boolean recorded = true;
        for (Claim claim : claims.subList(0, cleared)) {
            // Cases are replayed in the order of their opening, so none is opened behind one that could not be.
            if (recorded) {
                Outcome<Object> outcome = parking.doubt(claim, failure, stoppedInTime);
                progress.decide(claim.index, outcome);
                recorded = outcome.isSettled();
            }
            // Only a slow attempt can have been ended by others, and then no lease will bring that to light.
            if (!recorded && System.nanoTime() - lease.since > scope.lease().toNanos()) {
                leases.owe(
                        claim,
                        () -> parking.doubt(claim, failure, stoppedInTime).isSettled());
            }
        }
        if (cleared < claims.size()) {
            leases.withdraw(claims.subList(cleared, claims.size()), owner, Failures.describe(failure));
            progress.decide(claims.get(cleared).index, new Outcome.Failed<>(failure));
        }
    }
}
