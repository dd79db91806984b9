package io.github.kafkadedup.core;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One try at running claimed operations. The two kinds of effects differ in when the claim commits. */
abstract sealed class Attempt permits TransactionalAttempt, ExternalAttempt {
    private static final int CLAIM_WAIT_SECONDS = 2;
    private static final long LONGEST_GROUP_NANOS = Duration.ofMillis(500).toNanos();

    final ScopeContext scope;
    final List<Claim> claims;
    final Work work;
    final Progress progress;

    /** Whether the work has been entered. */
    boolean started;

    /** The claim that a failure of the work names, if any. */
    @Nullable
    Claim blamed;

    Attempt(ScopeContext scope, List<Claim> claims, Work work, Progress progress) {
        this.scope = scope;
        this.claims = claims;
        this.work = work;
        this.progress = progress;
    }

    abstract void run();

    /** A claim that is not committed is held by its transaction, and cannot run out. */
    boolean hasClaim() {
        return true;
    }

    final void claim(Session session, Inbox.Terms terms) {
        Session impatient = session.waitingAtMost(CLAIM_WAIT_SECONDS + claims.size() / 1000);
        impatient.inbox().claim(claims, terms);
        Replay replay = claims.get(0).operation.replayOf();
        if (replay != null) {
            impatient.cases().fence(replay.taken());
        }
    }

    /** Decides what follows when the claims could not be written, or the database failed under them. */
    final void stumble(Throwable trouble) {
        int first = claims.get(0).index;
        if (trouble instanceof LostRace || (!started && claims.size() == 1 && Failures.isDeadlock(trouble))) {
            progress.lostRace(first);
        } else if (!Failures.isContention(trouble)) {
            scope.stats().databaseAway(trouble);
            progress.defer(first, Outcome.Obstacle.DATABASE_AWAY);
        } else if (claims.size() > 1) {
            progress.goOneByOne();
        } else {
            progress.defer(first, Outcome.Obstacle.BUSY);
        }
    }

    /** Runs the work, and returns the claims that it got to: a group of single records is bounded in time. */
    final List<Claim> perform() throws Throwable {
        started = true;
        if (work.takesBatches()) {
            call(claims);
            return claims;
        }
        long end = System.nanoTime() + LONGEST_GROUP_NANOS;
        int done = 0;
        do {
            Claim claim = claims.get(done);
            claim.result = call(List.of(claim));
            claim.storedResult = work.resultType() == null ? null : Json.write(claim.result);
        } while (++done < claims.size() && System.nanoTime() - end < 0);
        return claims.subList(0, done);
    }

    private @Nullable Object call(List<Claim> together) throws Throwable {
        List<Integer> indexes = new ArrayList<>(together.size());
        List<Delivery> deliveries = new ArrayList<>(together.size());
        for (Claim claim : together) {
            indexes.add(claim.index);
            deliveries.add(new Delivery(claim.operation, claim.attempt, this::hasClaim));
        }
        try {
            return Delivery.during(scope.name(), Collections.unmodifiableList(deliveries), () -> work.run(indexes));
        } catch (Throwable failure) {
            int culprit = together.size() == 1 ? 0 : work.blame(indexes, failure);
            blamed = culprit < 0 ? null : together.get(culprit);
            throw failure;
        }
    }

    final boolean succeedFrom(State state, Session session, Claim claim) {
        return session.inbox().move(claim.hash(), claim.attempt, state, State.SUCCEEDED, claim.storedResult, null);
    }

    /** Closes, in the transaction of its success, the cases that an operation had. */
    final void closeCases(Session session, Claim claim) {
        Remark remark = Remark.byEngine("succeeded", "attempt " + claim.attempt);
        session.cases().closeAll(claim.hash(), remark);
        Replay replay = claim.operation.replayOf();
        if (replay != null) {
            session
                    .caseQueries()
                    .where(
                            "id = ? AND closed_ms IS NULL FOR UPDATE",
                            replay.taken().id())
                    .stream()
                    .filter(own -> !own.view().contested())
                    .forEach(own -> session.cases().close(own, remark));
        }
    }
}
