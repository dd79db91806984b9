package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.parking.CaseOpener;
import io.github.kafkadedup.core.internal.parking.ContentComparison;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.rules.TombstoneRules;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.Operation;
import java.lang.reflect.Type;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Carries out what the {@link DeliveryRules} say of a delivery that does not run. */
public record Dispositions(
        String scope,
        Tables tables,
        Results results,
        ContentComparison comparison,
        CaseOpener caseOpener,
        Doubts doubts) {
    Outcome<Object> of(Handling handling, Operation operation, InboxSnapshot snapshot, @Nullable Type resultType) {
        InboxRow row = snapshot.row(operation);
        Outcome<Object> outcome = switch (handling) {
            case SKIP_PARKED -> skipParked(operation, requireNonNull(snapshot.caseAt(operation)));
            case PARK_NO_KEY -> caseOpener.withoutKey(operation);
            case COMPARE, RUN -> throw new IllegalStateException(handling + " is not for a delivery that does not run");
            case PARK_CONFLICT ->
                requireNonNull(row).isAt(operation.position())
                        ? caseOpener.inRemadeTopic(comparison.apart(operation))
                        : conflict(operation, row);
            case SKIP_DONE -> duplicate(operation, requireNonNull(row), resultType);
            case DEFER_BUSY -> new Outcome.Deferred<>(Obstacle.BUSY);
            case PARK_UNKNOWN -> doubts.expire(operation, requireNonNull(row));
            case SKIP_UNKNOWN -> new Outcome.Parked<>(Reason.UNKNOWN, null);
            case PARK_HELD -> caseOpener.hold(operation);
            case DEFER_TOO_MANY_HELD -> new Outcome.Deferred<>(Obstacle.TOO_MANY_HELD);
            case DEFER_UNTIL_DRAINED -> new Outcome.Deferred<>(Obstacle.HELD_RUN_FIRST);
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
        Outcome<Object> parked = caseOpener.conflict(operation, row, why);
        comparison.store(why, operation.recordPosition(), row);
        return parked;
    }

    /** For a tombstone that is not new. An idle one's row keeps a redelivery from running it, by when the key may have a record again. */
    Outcome<Object> ofTombstone(TombstoneRules.Kind kind, Operation operation, @Nullable InboxRow row) {
        if (kind == TombstoneRules.Kind.DOUBTFUL) {
            return caseOpener.doubtfulTombstone(operation);
        }
        var done = new InboxTable.Terms(scope, InboxTransition.COUNT_AS_DONE);
        tables.waitingAtMost(2).inbox().claim(List.of(new Claim(0, operation, row)), done);
        return new Outcome.Duplicate<>(null, false);
    }

    private Outcome<Object> skipParked(Operation operation, StoredCase stored) {

        if (comparison.isAnotherRecord(operation, stored)) {
            return caseOpener.inRemadeTopic(comparison.apart(operation));
        }
        doubts.supplyBytes(operation, stored);
        return CaseOpener.outcomeOf(stored);
    }

    private Outcome<Object> duplicate(Operation operation, InboxRow row, @Nullable Type resultType) {
        try {
            return new Outcome.Duplicate<>(
                    results.read(row.result(), resultType, false), row.state() == State.DISCARDED);
        } catch (Results.Unreadable e) {
            return operation.isCall()
                    ? new Outcome.Failed<>(new IllegalStateException(
                            "The operation is done, but its result cannot be given again. " + e.getMessage(), e))
                    : caseOpener.withoutReply(operation, e);
        }
    }
}
