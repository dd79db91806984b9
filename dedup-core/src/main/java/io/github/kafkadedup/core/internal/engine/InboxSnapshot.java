package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.parking.Tombstones;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Likeness;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.LookUp;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** What the database has said about some operations, and what has been learnt of them since. Lanes may share it. */
final class InboxSnapshot {
    final LookUp look;
    final Tombstones tombstones;
    private final Map<UUID, InboxRow> rows;
    private final Map<Position, StoredCase> cases = new HashMap<>();
    private final Set<UUID> ordersWithCases = ConcurrentHashMap.newKeySet();
    private final Map<@Nullable Position, Likeness> compared = Collections.synchronizedMap(new HashMap<>());

    InboxSnapshot(LookUp look, Tombstones tombstones) {
        this.look = look;
        this.rows = new ConcurrentHashMap<>(look.rows());
        this.tombstones = tombstones;
    }

    /** Called before it is shared. */
    void addCases(Map<Position, StoredCase> atPositions, List<UUID> orders) {
        cases.putAll(atPositions);
        ordersWithCases.addAll(orders);
    }

    Handling handling(Operation operation, DeliveryRules.Queue inFront) {
        InboxRow row = row(operation);
        Likeness likeness = DeliveryRules.likeness(operation, row);
        if (likeness == Likeness.UNSURE) {
            likeness = compared.getOrDefault(operation.position(), likeness);
        }
        return DeliveryRules.decide(operation, row, likeness, caseAt(operation) != null, inFront);
    }

    @Nullable
    InboxRow row(Operation operation) {
        return rows.get(operation.hash());
    }

    @Nullable
    StoredCase caseAt(Operation operation) {
        return cases.isEmpty() ? null : cases.get(operation.position());
    }

    boolean hasCaseInFront(Operation operation) {
        return operation.order() != null && ordersWithCases.contains(operation.order());
    }

    void noteCompared(Operation operation, boolean same) {
        compared.put(operation.position(), same ? Likeness.SAME : Likeness.OTHER);
    }

    /** Notes that the operation may now have a case, which later ones must wait behind or which discredits its id. */
    void noteCase(Operation operation, Outcome<?> outcome) {
        if (outcome instanceof Outcome.Parked<?> parked && parked.reason() == Reason.CONFLICT) {
            rows.computeIfPresent(operation.hash(), (hash, row) -> row.afterConflict());
        }
        if (operation.order() != null) {
            ordersWithCases.add(operation.order());
        }
    }
}
