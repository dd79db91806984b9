package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.local.CrashMarks;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.parking.ContentComparison;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Operation;
import java.time.Duration;
import java.util.UUID;

/** Asks the {@link DeliveryRules} about a delivery, and finds out what they need beyond a snapshot. */
public record Decider(
        ScopeSettings scope, Tables tables, ContentComparison comparison, Outages outages, CrashMarks crashMarks) {
    private static final Duration SEEMS_TO_HANG = Duration.ofSeconds(10);

    /** Decides as if nothing stood in front of the operation, and has the records compared where that is needed. */
    Handling decideAlone(Operation operation, InboxSnapshot snapshot) {
        Handling handling = snapshot.handling(operation, DeliveryRules.Queue.EMPTY);
        if (handling != Handling.COMPARE) {
            return handling;
        }
        snapshot.noteCompared(operation, comparison.isSame(operation, requireNonNull(snapshot.row(operation))));
        return snapshot.handling(operation, DeliveryRules.Queue.EMPTY);
    }

    Handling decide(Operation operation, InboxSnapshot snapshot) {
        Handling handling = decideAlone(operation, snapshot);
        UUID order = operation.order();
        if (handling != Handling.RUN || order == null || !snapshot.hasCaseInFront(operation)) {
            return handling;
        }
        DeliveryRules.Queue queue = tables.caseQueries().queue(order, operation.hash(), scope.maxHeld());
        boolean draining = queue == DeliveryRules.Queue.WAITING
                && !outages.of(operation.tenant()).isOn()
                && isDraining(order);
        return snapshot.handling(operation, draining ? DeliveryRules.Queue.DRAINING : queue);
    }

    /** A replay that seems to hang drains nothing, and must not keep the partition's other keys waiting. */
    private boolean isDraining(UUID order) {
        if (!scope.recordSource().isReady()) {
            return false;
        }
        StoredCase front = tables.caseQueries().firstInOrder(order);
        return front != null
                && front.reason() != Reason.UNKNOWN
                && front.state().isPending()
                && !crashMarks.hasRunLongerThan(front.recordPosition(), SEEMS_TO_HANG);
    }
}
