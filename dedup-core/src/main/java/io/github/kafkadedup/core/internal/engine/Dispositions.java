package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Step;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.Operation;
import java.lang.reflect.Type;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Carries out what the {@link DeliveryRules} say of a delivery that does not run. */
record Dispositions(ScopeContext scope, ContentComparison comparison) {
    Outcome<Object> of(Step step, Operation operation, InboxSnapshot snapshot, @Nullable Type resultType) {
        CaseOpener caseOpener = new CaseOpener(scope);
        InboxRow row = snapshot.row(operation);
        Outcome<Object> outcome = switch (step) {
            case SKIP_PARKED -> skipParked(operation, requireNonNull(snapshot.caseAt(operation)));
            case PARK_NO_KEY -> caseOpener.withoutKey(operation);
            case COMPARE -> throw new IllegalStateException("The snapshot compares before it decides");
            case PARK_CONFLICT ->
                requireNonNull(row).isAt(operation.position())
                        ? caseOpener.inRemadeTopic(comparison.apart(operation))
                        : conflict(operation, row);
            case SKIP_DONE -> duplicate(operation, requireNonNull(row), resultType);
            case DEFER_BUSY -> new Outcome.Deferred<>(Obstacle.BUSY);
            case PARK_UNKNOWN -> caseOpener.expire(operation, requireNonNull(row));
            case SKIP_UNKNOWN -> new Outcome.Parked<>(Reason.UNKNOWN, null);
            case PARK_HELD -> caseOpener.hold(operation);
            case DEFER_TOO_MANY_HELD -> new Outcome.Deferred<>(Obstacle.TOO_MANY_HELD);
            case DEFER_UNTIL_DRAINED -> new Outcome.Deferred<>(Obstacle.HELD_RUN_FIRST);
            case RUN -> new Outcome.Deferred<>(requireNonNull(snapshot.lockRefusal(operation)));
        };
        if (outcome instanceof Outcome.Parked) {
            snapshot.noteCase(operation, outcome);
        }
        return outcome;
    }

    private Outcome<Object> conflict(Operation operation, InboxRow row) {
        // A caller is there to be told, and has nothing stored that could be replayed.
        if (operation.isCall()) {
            return new Outcome.Parked<>(Reason.CONFLICT, null);
        }
        Conflict why = comparison.explain(row, operation);
        Outcome<Object> parked = new CaseOpener(scope).conflict(operation, row, why);
        comparison.store(why, requireNonNull(operation.position()), row);
        return parked;
    }

    /** For a tombstone that is not new. An idle one's row keeps a redelivery from running it, by when the key may have a record again. */
    Outcome<Object> ofTombstone(Tombstones.Kind kind, Operation operation, @Nullable InboxRow row) {
        if (kind == Tombstones.Kind.DOUBTFUL) {
            return new CaseOpener(scope).doubtfulTombstone(operation);
        }
        var done = new InboxTable.Terms(scope.name(), InboxTransition.COUNT_AS_DONE);
        scope.tables().waitingAtMost(2).inbox().claim(List.of(new Claim(0, operation, row)), done);
        return new Outcome.Duplicate<>(null, false);
    }

    private Outcome<Object> skipParked(Operation operation, StoredCase stored) {
        CaseOpener caseOpener = new CaseOpener(scope);
        if (comparison.isAnotherRecord(operation, stored)) {
            return caseOpener.inRemadeTopic(comparison.apart(operation));
        }
        caseOpener.supplyBytes(operation, stored);
        return CaseOpener.outcomeOf(stored);
    }

    private Outcome<Object> duplicate(Operation operation, InboxRow row, @Nullable Type resultType) {
        try {
            return new Outcome.Duplicate<>(
                    scope.results().read(row.result(), resultType, false), row.state() == State.DISCARDED);
        } catch (Results.Unreadable e) {
            return operation.isCall()
                    ? new Outcome.Failed<>(new IllegalStateException(
                            "The operation is done, but its result cannot be given again. " + e.getMessage(), e))
                    : new CaseOpener(scope).withoutReply(operation, e);
        }
    }
}
