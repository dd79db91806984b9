package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.store.ClockWatch;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import org.jspecify.annotations.Nullable;

/** Settles earlier attempts that are in doubt, in the way that fits the scope's effects. */
public record Reconcilers(
        ScopeSettings scope, ClockWatch clock, Doubts doubts, Reconciliation ofWork, StepReconciliation ofSteps) {
    /** True means: decide again. A call has no stored record for the worker to ask with, so its retry asks. */
    public boolean settle(Handling handling, Operation operation, @Nullable InboxRow row, Work work, int index) {
        if (row == null) {
            return false;
        }
        if (handling == Handling.PARK_UNKNOWN && doubts.failIfCertain(row)) {
            return true;
        }
        if (!operation.isCall() || !(work.hasReconciler() || scope.effects() == Effects.STEPS)) {
            return false;
        }
        if (handling == Handling.PARK_UNKNOWN) {
            doubts.expire(operation, row);
            return true;
        }
        return handling == Handling.SKIP_UNKNOWN
                && DeliveryRules.hasLanded(row, scope.reconcileAfter())
                && Engine.isSettled(ask(operation, row, work, index));
    }

    /** Returns what {@link Reconciliation#ask} does. */
    public Outcome<Object> ask(Operation operation, InboxRow row, Work work, int index) {
        // After a jump ahead, a lease and the time for a request to land seem to be over when they are not.
        if (!clock.hasBeenSteadyFor(scope.lease().plus(scope.reconcileAfter()))) {
            return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
        }
        try {
            ofWork.transaction().transaction().tryTenant(operation.tenant());
        } catch (RuntimeException e) {
            return ofWork.failed(operation, row, e);
        }
        if (scope.effects() == Effects.STEPS) {
            return ofSteps.ask(operation, row, work, index);
        }
        // The work's reconciler knows no step's key, and its "happened" would skip the remaining steps.
        return row.stepped()
                ? new Outcome.Failed<>(
                        new NeedsPerson("The doubt is about a step, and the work no longer has effects = STEPS"))
                : ofWork.ask(operation, row, work, index);
    }
}
