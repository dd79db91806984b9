package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.function.Supplier;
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
    private final Map<UUID, Outcome.Obstacle> refusedLocks = new HashMap<>();
    private final Set<UUID> notRun = new HashSet<>();

    private final Map<@Nullable String, Rules.Likeness> compared = new HashMap<>();
    final Tombstones tombstones;

    Survey(ScopeContext scope, List<Operation> operations, String lockOwner, Tombstones tombstones) {
        this.scope = scope;
        this.tombstones = tombstones;
        this.lockOwner = lockOwner;
        rows.putAll(scope.database()
                .run(session -> session.inbox()
                        .read(operations.stream().map(Operation::hash).toList())));
        List<Operation> unfinished = where(operations, step -> step != Rules.Step.SKIP_DONE);
        locked = where(unfinished, step -> step == Rules.Step.RUN).stream()
                .map(Operation::hash)
                .toList();
        notRun.addAll(locked);
        // Redis works on the locks while the database looks for cases.
        Supplier<Map<UUID, Outcome.Obstacle>> locking = scope.locks().acquire(scope.name(), locked, lockOwner);
        try {
            readCases(unfinished);
            tombstones.load(operations);
        } catch (InboxException e) {
            refusedLocks.putAll(locking.get());
            close();
            throw e;
        }
        refusedLocks.putAll(locking.get());
    }

    private List<Operation> where(List<Operation> operations, Predicate<Rules.Step> step) {
        return operations.stream()
                .filter(operation -> step.test(decide(operation, Rules.Queue.EMPTY)))
                .toList();
    }

    private void readCases(List<Operation> unfinished) {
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
            cases.putAll(scope.database().run(session -> session.caseQueries().at(scope.name(), positions)));
        }
        if (!orders.isEmpty()) {
            occupiedOrders.addAll(
                    scope.database().run(session -> session.caseQueries().occupied(orders)));
        }
    }

    /** Decides as if nothing stood in front of the operation, and has the records compared where that is needed. */
    Rules.Step decideAlone(Operation operation, Sameness sameness) {
        Rules.Step step = decide(operation, Rules.Queue.EMPTY);
        if (step != Rules.Step.COMPARE) {
            return step;
        }
        boolean same = sameness.isSame(operation, requireNonNull(row(operation)));
        compared.put(operation.position(), same ? Rules.Likeness.SAME : Rules.Likeness.OTHER);
        return decide(operation, Rules.Queue.EMPTY);
    }

    Rules.Step decide(Operation operation, Sameness sameness) {
        Rules.Step step = decideAlone(operation, sameness);
        UUID order = operation.order();
        if (step != Rules.Step.RUN || order == null || !isOccupied(operation)) {
            return step;
        }
        Rules.Queue queue =
                scope.database().run(session -> session.caseQueries().queue(order, operation.hash(), scope.maxHeld()));
        return decide(operation, queue);
    }

    private Rules.Step decide(Operation operation, Rules.Queue queue) {
        Row row = row(operation);
        Rules.Likeness likeness = Rules.likeness(operation, row);
        if (likeness == Rules.Likeness.UNSURE) {
            likeness = compared.getOrDefault(operation.position(), likeness);
        }
        return Rules.decide(operation, row, likeness, caseAt(operation) != null, queue);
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

    /** Notes that the operation may now have a case, which later ones must wait behind or which discredits its id. */
    void occupy(Operation operation, Outcome<?> outcome) {
        if (outcome instanceof Outcome.Parked<?> parked && parked.reason() == Reason.CONFLICT) {
            rows.computeIfPresent(operation.hash(), (hash, row) -> row.afterConflict());
        }
        if (operation.order() != null) {
            occupiedOrders.add(operation.order());
        }
    }

    void ran(Operation operation) {
        notRun.remove(operation.hash());
    }

    /** Nobody needs the lock of a key that is done, so a poll that went well does not wait for its release. */
    @Override
    public void close() {
        scope.locks().release(scope.name(), locked, lockOwner, !notRun.isEmpty() || locked.size() == 1);
    }
}
