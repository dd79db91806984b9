package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Likeness;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Queue;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Step;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseQueries;
import io.github.kafkadedup.core.internal.store.RecordLookUp;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Origin;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What the database says about some operations, read at once, and the locks on those that may run. Lanes may share it.
 */
final class InboxSnapshot implements AutoCloseable {
    private static final Duration SEEMS_TO_HANG = Duration.ofSeconds(10);

    private final ScopeContext scope;
    private final String lockOwner;
    private final Map<UUID, InboxRow> rows = new ConcurrentHashMap<>();
    private final Map<String, StoredCase> cases = new HashMap<>();
    private final Set<UUID> ordersWithCases = ConcurrentHashMap.newKeySet();
    private List<UUID> locked;
    private final Map<UUID, Obstacle> refusedLocks = new HashMap<>();
    private final Set<UUID> done = ConcurrentHashMap.newKeySet();

    private final Map<@Nullable String, Likeness> compared = Collections.synchronizedMap(new HashMap<>());

    final Tombstones tombstones;

    InboxSnapshot(ScopeContext scope, List<Operation> operations, String lockOwner, Tombstones tombstones) {
        this.scope = scope;
        this.tombstones = tombstones;
        this.lockOwner = lockOwner;

        List<UUID> keys = hashes(operations);
        // Where keys have just been new, Redis locks them while the database reads. Otherwise what is done costs no
        // lock.
        boolean locksAll = scope.stats().expectsNewKeys();
        Supplier<Map<UUID, Obstacle>> locking =
                scope.locks().acquire(scope.name(), locksAll ? keys : List.of(), lockOwner);
        locked = locksAll ? keys : List.of();
        try {
            RecordLookUp alone = readRows(operations, keys);
            scope.stats().expectNewKeys(2 * rows.size() < keys.size());
            rows.values().stream().filter(InboxRow::isFinal).forEach(row -> done.add(row.hash()));
            List<Operation> unfinished =
                    rows.isEmpty() ? operations : where(operations, step -> step != Step.SKIP_DONE);
            if (!locksAll) {
                locked = hashes(where(unfinished, step -> step == Step.RUN));
                locking = scope.locks().acquire(scope.name(), locked, lockOwner);
            }
            if (alone == null) {
                readCases(unfinished);
            } else if (!unfinished.isEmpty()) {
                takeCases(operations.get(0), alone);
            }
            tombstones.load(operations);
        } catch (InboxException e) {
            refusedLocks.putAll(locking.get());
            close();
            throw e;
        }
        if (!done.containsAll(keys)) {
            refusedLocks.putAll(locking.get());
        }
    }

    private static List<UUID> hashes(List<Operation> operations) {
        return operations.stream().map(Operation::hash).toList();
    }

    private List<Operation> where(List<Operation> operations, Predicate<Step> step) {
        return operations.stream()
                .filter(operation -> step.test(decide(operation, Queue.EMPTY)))
                .toList();
    }

    /** A live record by itself learns about its cases in the same statement, and that answer is returned. */
    private @Nullable RecordLookUp readRows(List<Operation> operations, List<UUID> keys) {
        if (operations.size() != 1 || !(operations.get(0).origin() instanceof Origin.Live)) {
            rows.putAll(scope.tables().inbox().read(keys));
            return null;
        }
        RecordLookUp found = scope.tables().lookUp(scope.name(), operations.get(0));
        if (found.row() != null) {
            rows.put(keys.get(0), found.row());
        }
        return found;
    }

    private void takeCases(Operation operation, RecordLookUp found) {
        if (found.hasCase()) {
            cases.putAll(scope.tables().caseQueries().at(scope.name(), List.of(requireNonNull(operation.position()))));
        }
        if (found.orderHasCase()) {
            ordersWithCases.add(requireNonNull(operation.order()));
        }
    }

    private void readCases(List<Operation> unfinished) {
        List<String> positions = new ArrayList<>();
        Set<UUID> orders = new HashSet<>();
        for (Operation operation : unfinished) {
            // The worker has given a replay its turn already, and its position's case is its own.
            if (operation.origin() instanceof Origin.Live) {
                positions.add(operation.position());
                if (operation.order() != null) {
                    orders.add(operation.order());
                }
            }
        }
        if (positions.isEmpty()) {
            return;
        }
        CaseQueries queries = scope.tables().caseQueries();
        CaseQueries.Presence some = queries.presence(scope.name(), positions);
        if (some.nearPositions()) {
            cases.putAll(queries.at(scope.name(), positions));
        }
        if (some.open() && !orders.isEmpty()) {
            ordersWithCases.addAll(queries.ordersWithCases(orders));
        }
    }

    /**
     * Gives back the locks of records that have a case, or one in front. They get a look of their own when they come up.
     * Until then a copy's lock would keep the worker from the held record, and the poll would hold more and more behind it.
     */
    void unlockForCases(List<Operation> operations) {
        if (cases.isEmpty() && ordersWithCases.isEmpty()) {
            return;
        }
        Set<UUID> keys = operations.stream()
                .filter(operation -> caseAt(operation) != null || hasCaseInFront(operation))
                .map(Operation::hash)
                .collect(Collectors.toSet());
        keys.forEach(key -> refusedLocks.put(key, Obstacle.BUSY));
        scope.locks()
                .release(scope.name(), locked.stream().filter(keys::contains).toList(), lockOwner);
        locked = locked.stream().filter(key -> !keys.contains(key)).toList();
    }

    /** Decides as if nothing stood in front of the operation, and has the records compared where that is needed. */
    Step decideAlone(Operation operation, ContentComparison comparison) {
        Step step = decide(operation, Queue.EMPTY);
        if (step != Step.COMPARE) {
            return step;
        }
        boolean same = comparison.isSame(operation, requireNonNull(row(operation)));
        compared.put(operation.position(), same ? Likeness.SAME : Likeness.OTHER);
        return decide(operation, Queue.EMPTY);
    }

    Step decide(Operation operation, ContentComparison comparison) {
        Step step = decideAlone(operation, comparison);
        UUID order = operation.order();
        if (step != Step.RUN || order == null || !hasCaseInFront(operation)) {
            return step;
        }
        Queue queue = scope.tables().caseQueries().queue(order, operation.hash(), scope.maxHeld());
        return decide(operation, queue == Queue.WAITING && isDraining(order) ? Queue.DRAINING : queue);
    }

    /** A replay that seems to hang drains nothing, and must not keep the partition's other keys waiting. */
    private boolean isDraining(UUID order) {
        if (scope.outage().isOn() || !requireNonNull(scope.source()).isReady()) {
            return false;
        }
        StoredCase front = scope.tables().caseQueries().firstInOrder(order);
        return front != null
                && front.reason() != Reason.UNKNOWN
                && front.state().isPending()
                && !scope.crashMarks().hasRunLongerThan(front.view().position(), SEEMS_TO_HANG);
    }

    private Step decide(Operation operation, Queue queue) {
        InboxRow row = row(operation);
        Likeness likeness = DeliveryRules.likeness(operation, row);
        if (likeness == Likeness.UNSURE) {
            likeness = compared.getOrDefault(operation.position(), likeness);
        }
        return DeliveryRules.decide(operation, row, likeness, caseAt(operation) != null, queue);
    }

    @Nullable
    InboxRow row(Operation operation) {
        return rows.get(operation.hash());
    }

    @Nullable
    StoredCase caseAt(Operation operation) {
        return cases.isEmpty() ? null : cases.get(operation.position());
    }

    @Nullable
    Obstacle lockRefusal(Operation operation) {
        return refusedLocks.get(operation.hash());
    }

    boolean hasCaseInFront(Operation operation) {
        return operation.order() != null && ordersWithCases.contains(operation.order());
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

    void ran(Operation operation) {
        done.add(operation.hash());
    }

    /** Nobody needs the lock of a key that is done, so only the release of the others is waited for. */
    @Override
    public void close() {
        Map<Boolean, List<UUID>> byDone = locked.stream().collect(Collectors.partitioningBy(done::contains));
        scope.locks().release(scope.name(), requireNonNull(byDone.get(false)), lockOwner);
        scope.locks().releaseDone(scope.name(), requireNonNull(byDone.get(true)));
    }
}
