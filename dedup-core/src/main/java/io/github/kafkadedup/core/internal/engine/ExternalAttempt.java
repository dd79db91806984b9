package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import java.util.List;
import java.util.function.Supplier;

/** The work may make outside calls anywhere, so any failure of it is a doubt unless its exception proves otherwise. */
final class ExternalAttempt extends LeasedAttempt {
    ExternalAttempt(ScopeContext scope, List<Claim> claims, Work work, BatchCursor cursor, LeaseKeeper leases) {
        super(scope, claims, work, cursor, leases);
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
        int cleared = blamed != null
                        && Failures.provesNoEffect(failure, scope.action().retryOn())
                ? claims.indexOf(blamed)
                : claims.size();
        boolean stoppedInTime = stoppedInTime(failure);
        boolean recorded = true;
        for (Claim claim : claims.subList(0, cleared)) {
            Supplier<Outcome<Object>> doubt = () -> new CaseOpener(scope).doubt(claim, null, failure, stoppedInTime);
            // Cases are replayed in the order of their opening, so none is opened behind one that could not be.
            if (recorded) {
                Outcome<Object> outcome = doubt.get();
                cursor.decide(claim.index, outcome);
                recorded = Engine.isSettled(outcome);
            }
            if (!recorded) {
                recordLaterIfSlow(claim, doubt);
            }
        }
        if (cleared < claims.size()) {
            leases.withdraw(claims.subList(cleared, claims.size()), Failures.describe(failure));
            cursor.decide(claims.get(cleared).index, new Outcome.Failed<>(failure));
        }
    }
}
