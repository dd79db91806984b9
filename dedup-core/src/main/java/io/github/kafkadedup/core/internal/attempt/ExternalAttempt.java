package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.util.List;
import java.util.function.Supplier;

/** The work may make outside calls anywhere, so any failure of it is a doubt unless its exception proves otherwise. */
final class ExternalAttempt extends LeasedAttempt {
    private final Doubts doubts;

    ExternalAttempt(Attempt attempt, CommitPath path, LeaseKeeper leases, DatabaseFailures failures, Doubts doubts) {
        super(attempt, path, leases, failures);
        this.doubts = doubts;
    }

    @Override
    Sends.Mode prepare() {
        return Sends.Mode.AWAITED;
    }

    @Override
    void confirm() {
        Sends.current().awaitConfirmations();
    }

    /** An exception in {@code retryOn} clears the claim that it names and those behind it, which were not reached. */
    @Override
    void end(Throwable failure) {
        List<Claim> claims = attempt.claims;
        int cleared = attempt.blamed >= 0
                        && Failures.provesNoEffect(
                                failure, doubts.scope().action().retryOn())
                ? attempt.blamed
                : claims.size();
        boolean stoppedInTime = stoppedInTime(failure);
        boolean recorded = true;
        for (Claim claim : claims.subList(0, cleared)) {
            Supplier<Outcome<Object>> doubt = () -> doubts.doubt(claim, null, failure, stoppedInTime);
            // Cases are replayed in the order of their opening, so none is opened behind one that could not be.
            if (recorded) {
                Outcome<Object> outcome = doubt.get();
                attempt.cursor.decide(claim.index(), outcome);
                recorded = Engine.isSettled(outcome);
            }
            if (!recorded) {
                recordLaterIfSlow(claim, doubt);
            }
        }
        if (cleared < claims.size()) {
            leases.withdraw(claims.subList(cleared, claims.size()), Failures.describe(failure));
            attempt.cursor.decide(claims.get(cleared).index(), new Outcome.Failed<>(failure));
        }
    }
}
