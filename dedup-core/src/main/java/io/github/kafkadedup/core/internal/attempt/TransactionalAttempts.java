package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.CommitOrder;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.failure.Hint;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs TRANSACTIONAL work. Claim, work and success share one transaction, so a crash leaves all or nothing, unless the work commits by itself. */
public final class TransactionalAttempts {
    private static final Logger LOG = LoggerFactory.getLogger(TransactionalAttempts.class);

    private static final Duration CALLS_WAIT = Duration.ofSeconds(2);

    private final String scope;
    private final Store store;
    private final CommitPath path;
    private final DatabaseFailures failures;
    private final LeaseKeeper leases;
    private final Doubts doubts;
    private final Map<UUID, CountDownLatch> running = new ConcurrentHashMap<>();

    public TransactionalAttempts(
            String scope, Store store, CommitPath path, DatabaseFailures failures, LeaseKeeper leases, Doubts doubts) {
        this.scope = scope;
        this.store = store;
        this.path = path;
        this.failures = failures;
        this.leases = leases;
        this.doubts = doubts;
    }

    /**
     * A key has one attempt at a time in this instance. Without Redis, a copy would else run beside work that claims last, and a
     * client's retries would take every connection to wait for a claim.
     */
    void run(Attempt attempt, CommitOrder order) {
        CountDownLatch over = new CountDownLatch(1);
        Moment end = Moment.in(attempt.first().operation().isCall() ? CALLS_WAIT : Duration.ZERO);
        List<UUID> own = attempt.claims.stream()
                .map(Claim::hash)
                .takeWhile(key -> take(key, over, end))
                .toList();
        try (TimeLimit.Held keys = TimeLimit.releasing(() -> {
            own.forEach(running::remove);
            over.countDown();
        })) {
            if (own.size() == attempt.claims.size()) {
                commit(attempt, order);
            } else if (attempt.claims.size() > 1) {
                attempt.cursor.halve(attempt.claims);
            } else {
                attempt.defer(Outcome.Obstacle.BUSY);
            }
        }
    }

    private boolean take(UUID key, CountDownLatch over, Moment end) {
        try {
            CountDownLatch other;
            do {
                other = running.putIfAbsent(key, over);
            } while (other != null && !end.hasCome() && other.await(end.left().toNanos(), TimeUnit.NANOSECONDS));
            return other == null;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    private void commit(Attempt attempt, CommitOrder order) {
        try {
            if (order == CommitOrder.WORK_CLAIM_COMMIT) {
                path.workClaimCommit(attempt);
            } else {
                path.claimWorkSucceedCommit(attempt);
            }
        } catch (Throwable failure) {
            afterFailure(attempt, failure);
        }
    }

    private void afterFailure(Attempt attempt, Throwable failure) {
        if (!attempt.hasStarted()) {
            failures.defer(attempt, failure);
        } else if (!(attempt.claimedInside ? endsInDoubt(attempt, failure) : yieldsToACopy(attempt))) {
            end(attempt, failure);
        }
    }

    /** Work that ran before its claim may have failed on what a copy wrote meanwhile, and is not to blame for that. */
    private boolean yieldsToACopy(Attempt attempt) {
        List<Claim> claims = attempt.claims;
        Map<UUID, InboxRow> rows =
                store.tables().inbox().read(claims.stream().map(Claim::hash).toList());
        List<InboxRow> changed = claims.stream()
                .flatMap(claim -> Stream.ofNullable(rows.get(claim.hash())).filter(claim::isOvertakenBy))
                .toList();
        if (changed.isEmpty()) {
            return false;
        }
        if (claims.size() == 1 && !changed.get(0).isFinal()) {
            attempt.defer(Outcome.Obstacle.BUSY);
        } else if (changed.size() == claims.size() && changed.stream().allMatch(InboxRow::isFinal)) {
            attempt.cursor.lostRace(attempt.first().index());
        } else {
            end(attempt, LostRace.happened());
        }
        return true;
    }

    /** A claim that outlasts the rollback shows that the work has committed by itself. If nobody can look, its lease will run out. */
    private boolean endsInDoubt(Attempt attempt, Throwable failure) {
        try {
            if (!store.tables().inbox().isOwnedBy(attempt.first())) {
                return false;
            }
        } catch (InboxException away) {
            return false;
        }
        Throwable cause = attempt.causeOf(failure);
        Hint.add(cause, Doubts.COMMITTED_IN_PART);
        leases.withdraw(attempt.notReached(), "The work did not start");
        for (Claim claim : attempt.reached()) {
            if (!attempt.cursor.isStoppedAt(claim.index())) {
                attempt.cursor.decide(claim.index(), doubts.doubt(claim, null, cause, false));
            }
        }
        return true;
    }

    /** The work has begun and rolled back. */
    private void end(Attempt attempt, Throwable failure) {
        Trouble trouble = Trouble.of(failure);
        boolean alone = attempt.claims.size() == 1;
        // However often it has to wait for another owner's claim, that is no fault of the record.
        boolean keyIsBusy = attempt.claimingLast && (trouble == Trouble.CONTENTION || trouble == Trouble.LOST_RACE);
        boolean ofRecordsWork = trouble != Trouble.NONE
                && !keyIsBusy
                && !attempt.first().operation().isCall();
        if (ofRecordsWork && alone && failures.countAgainst(attempt.first())) {
            blame(attempt, attempt.causeOf(failure));
        } else if (!canRunAgain(attempt, trouble != Trouble.NONE)) {
            failures.splitGroup(attempt);
            attempt.defer(Outcome.Obstacle.INPUT_CHANGED);
        } else if (ofRecordsWork && trouble == Trouble.OUTAGE) {
            // If it is the inbox's database that has gone, the next delivery finds that out, and says so.
            LOG.warn(
                    "Scope {}: {} will come again, because its work lost a database connection: {}",
                    scope,
                    attempt.first().operation().position(),
                    Failures.outline(attempt.causeOf(failure)));
            if (!alone) {
                failures.splitGroup(attempt);
            }
            attempt.defer(Outcome.Obstacle.DATABASE_AWAY);
        } else if (trouble != Trouble.NONE) {
            failures.defer(attempt, failure);
        } else {
            blame(attempt, failure);
        }
    }

    /** A rollback does not undo what the work did to its arguments. Only a new delivery gives fresh ones. */
    private static boolean canRunAgain(Attempt attempt, boolean afterTrouble) {
        List<Claim> claims = attempt.claims;
        int again = afterTrouble || attempt.blamed < 0 ? claims.size() : attempt.blamed;
        return (claims.size() == 1 && !afterTrouble)
                || claims.subList(0, again).stream().allMatch(claim -> attempt.work.canRunAgain(claim.index()));
    }

    /**
     * The claims in front of the culprit have rolled back with it, and come up again in the next round. A failure that
     * names nobody is run again in halves, until its culprit stands alone.
     */
    private void blame(Attempt attempt, Throwable failure) {
        int culprit = attempt.claims.size() == 1 ? 0 : attempt.blamed;
        if (culprit < 0) {
            attempt.cursor.halve(attempt.claims);
        } else {
            Claim claim = attempt.claims.get(culprit);
            recordFailure(claim, Failures.describe(failure));
            attempt.cursor.decide(claim.index(), new Outcome.Failed<>(failure));
        }
    }

    private void recordFailure(Claim claim, String error) {
        try {
            store.inTransaction(tables -> {
                InboxTable inbox = tables.waitingAtMost(1).inbox();
                inbox.claim(List.of(claim), new InboxTable.Terms(scope, InboxTransition.FAIL));
                inbox.move(claim.hash(), claim.attempt(), State.FAILED, InboxTransition.FAIL, null, error);
            });
        } catch (LostRace | InboxException e) {
            // Another attempt's state stands. And no row at all lets the next attempt run, just as FAILED does.
        }
    }
}
