package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.LeaseExpiredException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.steps.JournaledRun;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The work makes outside calls only in steps, so a failure is certain unless its journal has an open step. */
final class StepAttempt extends LeasedAttempt {
    private final Claim claim;
    private @Nullable JournaledRun run;

    StepAttempt(ScopeContext scope, Claim claim, Work work, BatchCursor cursor, LeaseKeeper leases) {
        super(scope, List.of(claim), work, cursor, leases);
        this.claim = claim;
    }

    @Override
    void run() {
        super.run();
        if (cursor.outcome(claim.index) instanceof Outcome.Ran) {
            scope.finishedJournals().add(claim.hash());
        }
    }

    /** The journal is read after the claim, from when on no earlier attempt can add to it. */
    @Override
    Sends.Mode prepare() {
        List<StepEntry> journal =
                claim.previous == null ? List.of() : scope.tables().steps().journal(claim.hash());
        run = new JournaledRun(scope.store(), scope.results(), claim.hash(), claim.attempt, journal, lease);
        return Sends.Mode.STORED;
    }

    @Override
    JournaledRun steps() {
        return requireNonNull(run);
    }

    @Override
    void confirm() throws Throwable {
        steps().requireComplete();
    }

    @Override
    void end(Throwable failure) {
        leases.recordLater(claim.hash(), () -> {
            steps().restoreEnds();
            return true;
        });
        JournaledRun.Doubt doubt = steps().doubt();
        if (doubt == null) {
            cursor.decide(claim.index, endForCertain(failure));
            return;
        }
        Outcome<Object> outcome = record(doubt);
        cursor.decide(claim.index, outcome);
        if (outcome.equals(CaseOpener.UNRECORDED)) {
            recordLaterIfSlow(claim, () -> record(doubt));
        }
    }

    private Outcome<Object> record(JournaledRun.Doubt doubt) {
        return new CaseOpener(scope).doubt(claim, doubt, doubt.cause(), stoppedInTime(doubt.cause()));
    }

    private Outcome<Object> endForCertain(Throwable failure) {
        Throwable cause = requireNonNullElse(steps().failure(), requireNonNullElse(thrown, failure));
        // In this order, so that the next attempt finds the journal as this one knows it.
        leases.recordLater(claim.hash(), () -> {
            steps().writeUnwritten().ifPresent(late -> recordLater(claim, () -> record(late)));

            return true;
        });
        leases.recordLater(claim.hash(), () -> new StepReconciliation(scope).clearIfSettled(claim));
        leases.withdraw(claims, Failures.describe(cause));

        Trouble trouble = Trouble.of(steps().failure() != null ? cause : failure);
        if (lostClaim || Failures.find(cause, LeaseExpiredException.class) != null) {
            return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
        }
        if (trouble == Trouble.NONE || (!claim.operation.isCall() && isAtFault(claim))) {
            return new Outcome.Failed<>(cause);
        }
        return new Outcome.Deferred<>(trouble.isBusy() ? Outcome.Obstacle.BUSY : Outcome.Obstacle.DATABASE_AWAY);
    }
}
