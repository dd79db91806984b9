package io.github.kafkadedup.core;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * What the database says about some operations, read at once, and the locks on those that may run. What is already
 * done costs one statement and no lock.
 */
final class Survey implements AutoCloseable {
    private final ScopeContext scope;
    private final String lockOwner;
    private final Map<UUID, Row> rows = new HashMap<>();
    private final Map<String, StoredCase> cases = new HashMap<>();
    private final Set<UUID> occupiedOrders = new HashSet<>();
    private final List<UUID> locked;
    private final Map<UUID, Outcome.Obstacle> refusedLocks;

    Survey(ScopeContext scope, List<Operation> operations, String lockOwner) {
        this.scope = scope;
        this.lockOwner = lockOwner;
        List<Operation> unfinished = scope.database().run(session -> read(session, operations));
        locked = unfinished.stream()
                .filter(operation -> decide(operation, Rules.Queue.EMPTY) == Rules.Step.RUN)
                .map(Operation::hash)
                .toList();
        refusedLocks = scope.locks().acquire(scope.name(), locked, lockOwner);
    }

    private List<Operation> read(Session session, List<Operation> operations) {
        rows.putAll(
                session.inbox().read(operations.stream().map(Operation::hash).toList()));
        List<Operation> unfinished = operations.stream()
                .filter(operation -> decide(operation, Rules.Queue.EMPTY) != Rules.Step.SKIP_DONE)
                .toList();
        List<String> positions = new ArrayList<>();
        Set<UUID> orders = new HashSet<>();
        for (Operation operation : unfinished) {
            // The worker has given a replay its turn already, and its position's case is its own.
            if (operation.position() != null && operation.replayOf() == null) {
                positions.add(operation.position());
                if (operation.order() != null) {
                    orders.add(operation.order());
                }
            }
        }
        if (!positions.isEmpty()) {
            cases.putAll(session.caseQueries().at(scope.name(), positions));
        }
        if (!orders.isEmpty()) {
            occupiedOrders.addAll(session.caseQueries().occupied(orders));
        }
        return unfinished;
    }

    Rules.Step decide(Operation operation) {
        Rules.Step step = decide(operation, Rules.Queue.EMPTY);
        UUID order = operation.order();
        if (step != Rules.Step.RUN || order == null || !isOccupied(operation)) {
            return step;
        }
        return decide(
                operation,
                scope.database().run(session -> session.caseQueries().queue(order, operation.hash(), scope.maxHeld())));
    }

    Rules.Step decide(Operation operation, Rules.Queue queue) {
        return Rules.decide(operation, row(operation), caseAt(operation) != null, queue);
    }

    @Nullable
    Row row(Operation operation) {
        return rows.get(operation.hash());
    }

    @Nullable
    StoredCase caseAt(Operation operation) {
        return cases.isEmpty() ? null : cases.get(operation.position());
    }

    Outcome.@Nullable Obstacle lockRefusal(Operation operation) {
        return refusedLocks.get(operation.hash());
    }

    boolean isOccupied(Operation operation) {
        return !occupiedOrders.isEmpty() && occupiedOrders.contains(operation.order());
    }

    /** Notes that the operation may now have a case that later ones must wait behind. */
    void occupy(Operation operation) {
        if (operation.order() != null) {
            occupiedOrders.add(operation.order());
        }
    }

    @Override
    public void close() {
        scope.locks().release(scope.name(), locked, lockOwner);
    }
}
