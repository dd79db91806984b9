package io.github.kafkadedup.core.internal.attempt;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.LeaseExpiredException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.steps.JournaledRun;
import io.github.kafkadedup.core.internal.steps.Journals;
import io.github.kafkadedup.core.internal.steps.StepRun;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.transaction.Transactions;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.failure.Failures;
import org.jspecify.annotations.Nullable;

/** The work makes outside calls only in steps, so a failure is certain unless its journal has an open step. */
final class StepAttempt extends LeasedAttempt {
    private final Claim claim;
    private final Doubts doubts;
    private final Journals journals;
    private final Suspects suspects;
    private final StepReconciliation reconciliation;
    private @Nullable JournaledRun run;

    StepAttempt(
            Attempt attempt,
            CommitPath path,
            LeaseKeeper leases,
            DatabaseFailures failures,
            Doubts doubts,
            Journals journals,
            Suspects suspects,
            StepReconciliation reconciliation) {
        super(attempt, path, leases, failures);
        this.claim = attempt.first();
        this.doubts = doubts;
        this.journals = journals;
        this.suspects = suspects;
        this.reconciliation = reconciliation;
    }

    @Override
    void run() {
        super.run();
        if (attempt.cursor.outcome(claim.index()) instanceof Outcome.Ran) {
            journals.noteFinished(claim.hash());
        }
    }

    /** The journal is read after the claim, from when on no earlier attempt can add to it. */
    @Override
    Sends.Mode prepare() {
        run = journals.open(claim, lease, suspects.gapInJournal(claim));
        return Sends.Mode.STORED;
    }

    @Override
    StepRun stepsIn(Transactions.Open transaction) {
        steps().beginIn(transaction);
        return steps();
    }

    private JournaledRun steps() {
        return requireNonNull(run);
    }

    @Override
    void confirm() throws Throwable {
        steps().requireComplete();
    }

    @Override
    void end(Throwable failure) {

        restoreLostStarts();
        JournaledRun.Doubt doubt = steps().doubt();
        if (doubt == null) {
            attempt.cursor.decide(claim.index(), endForCertain(failure));
            return;
        }
        Outcome<Object> outcome = record(doubt);
        attempt.cursor.decide(claim.index(), outcome);
        if (outcome.equals(Doubts.UNRECORDED)) {
            recordLaterIfSlow(claim, () -> record(doubt));
        }
    }

    private void restoreLostStarts() {
        Runnable restore = () -> {
            if (!steps().restoreLostStarts()) {
                suspects.noteGapInJournal(claim);
            }
        };
        try {
            restore.run();
        } catch (LostRace | InboxException e) {
            leases.recordLater(claim.hash(), () -> Store.tryUnlessBusy(restore));
        }
    }

    private Outcome<Object> record(JournaledRun.Doubt doubt) {
        return doubts.doubt(claim, doubt, doubt.cause(), stoppedInTime(doubt.cause()));
    }

    private Outcome<Object> endForCertain(Throwable failure) {
        Throwable cause = requireNonNullElse(steps().failure(), attempt.causeOf(failure));
        // In this order, so that the next attempt finds the journal as this one knows it.
        leases.recordLater(claim.hash(), () -> {
            steps().writeUnwritten().ifPresent(late -> recordLater(claim, () -> record(late)));

            return true;
        });
        leases.recordLater(claim.hash(), () -> reconciliation.clearIfSettled(claim));
        leases.withdraw(attempt.claims, Failures.describe(cause));

        Trouble trouble = Trouble.of(steps().failure() != null ? cause : failure);
        if (attempt.lostClaim
                || cause instanceof JournaledRun.TooEarly
                || Failures.find(cause, LeaseExpiredException.class) != null) {
            return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
        }
        if (trouble == Trouble.NONE || (!claim.operation().isCall() && failures.countAgainst(claim))) {
            return new Outcome.Failed<>(cause);
        }
        return new Outcome.Deferred<>(trouble.isBusy() ? Outcome.Obstacle.BUSY : Outcome.Obstacle.DATABASE_AWAY);
    }
}
