package io.github.kafkadedup.core;

import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** Claim, work and success share one transaction, so a crash at any point leaves either all or nothing. */
final class TransactionalAttempt extends Attempt {
    TransactionalAttempt(ScopeContext scope, List<Claim> claims, Work work, Progress progress) {
        super(scope, claims, work, progress);
    }

    @Override
    void run() {
        try {
            progress.committed(scope.transaction().run(this::claimAndPerform));
        } catch (Throwable failure) {
            boolean trouble = failure instanceof LostRace || Failures.isDatabaseTrouble(failure);
            if (started && !canRunAgain(trouble)) {
                scope.fragile().add(claims.get(0).hash());
                progress.defer(claims.get(0).index, Outcome.Obstacle.INPUT_CHANGED);
            } else if (!started || trouble) {
                stumble(failure);
            } else {
                blame(failure);
            }
        }
    }

    /** A rollback does not undo what the work did to its arguments. Only a new delivery gives fresh ones. */
    private boolean canRunAgain(boolean afterTrouble) {
        int again = afterTrouble || blamed == null ? claims.size() : claims.indexOf(blamed);
        return (claims.size() == 1 && !afterTrouble)
                || claims.subList(0, again).stream().allMatch(claim -> work.canRunAgain(claim.index));
    }

    private List<Claim> claimAndPerform(Session session) throws Throwable {
        boolean hasResults = work.resultType() != null;
        Long owner = hasResults || session.knowsOfAborts()
                ? null
                : ThreadLocalRandom.current().nextLong();
        claim(session, new Inbox.Terms(scope.name(), hasResults ? State.PROCESSING : State.SUCCEEDED, owner, null));
        List<Claim> done = perform();
        // A listener may swallow the SQL error that ended the transaction, and with it the claim.
        boolean claimStands = hasResults
                ? done.stream().allMatch(claim -> succeedFrom(State.PROCESSING, session, claim))
                : owner == null
                        ? !session.isAborted()
                        : session.inbox().isOwnedBy(claims.get(0).hash(), owner);
        if (!claimStands) {
            throw Session.aborted();
        }
        session.inbox().unclaim(claims.subList(done.size(), claims.size()));
        done.stream().filter(Claim::hasHistory).forEach(claim -> closeCases(session, claim));
        return done;
    }

    /**
     * The claims in front of the culprit have rolled back with it, and come up again in the next round. A failure that
     * names nobody is run again in halves, until its culprit stands alone.
     */
    private void blame(Throwable failure) {
        Claim culprit = claims.size() == 1 ? claims.get(0) : blamed;
        if (culprit == null) {
            progress.halve(claims);
        } else {
            recordFailure(culprit, failure);
            progress.decide(culprit.index, new Outcome.Failed<>(failure));
        }
    }

    private void recordFailure(Claim claim, Throwable failure) {
        try {
            scope.database().inTransaction(session -> {
                Inbox inbox = session.waitingAtMost(1).inbox();
                inbox.claim(List.of(claim), new Inbox.Terms(scope.name(), State.FAILED));
                inbox.move(claim.hash(), claim.attempt, State.FAILED, State.FAILED, null, Failures.describe(failure));
            });
        } catch (LostRace | InboxException e) {
            // Another attempt's state stands. And no row at all lets the next attempt run, just as FAILED does.
        }
    }
}
