package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Step;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * One read of the inbox for a whole poll. It is only a cache: it can say "done", which never stops being true, or "go
 * and claim", which the claim itself checks.
 */
final class PollSnapshot implements LookAhead {

    final String lockOwner;
    final Tombstones tombstones;

    private final ScopeEngine engine;
    private final Map<@Nullable String, Operation> expected = new HashMap<>();
    private final Set<UUID> delivered = ConcurrentHashMap.newKeySet();
    private final boolean ofLanes;
    private final long locksEndAt;
    private final long lateCases;

    private @Nullable InboxSnapshot snapshot;

    PollSnapshot(ScopeEngine engine, List<Operation> operations, @Nullable String lockOwnerOfLanes) {
        ofLanes = lockOwnerOfLanes != null;
        lockOwner = requireNonNullElseGet(lockOwnerOfLanes, Locks::newOwner);
        ScopeContext scope = engine.scope();
        this.engine = engine;
        locksEndAt = System.nanoTime() + scope.locks().ttl().toNanos();
        lateCases = scope.stats().lateCases();
        tombstones = new Tombstones(scope);
        operations.forEach(operation -> expected.put(operation.position(), operation));
        try {
            if (!operations.isEmpty()) {
                snapshot = new InboxSnapshot(scope, operations, lockOwner, tombstones);
                snapshot.unlockForCases(operations);
            }
        } catch (InboxException e) {
            // Each delivery will read for itself, meet the same trouble, and report it.
        }
    }

    /**
     * An error handler may park a record of this poll and let the poll go on. The next record with that Kafka key must
     * then be held, and this snapshot knows nothing of the case.
     */
    @Override
    public boolean isStale() {
        return System.nanoTime() - locksEndAt > 0
                || (!ofLanes && engine.scope().stats().lateCases() != lateCases);
    }

    @Override
    public Outcome<Object> deliver(Operation operation, Work work) {

        Outcome<Object> outcome = engine.deliver(List.of(operation), work, this).get(0);
        if (snapshot != null && !(outcome instanceof Outcome.Ran || outcome instanceof Outcome.Duplicate)) {
            snapshot.noteCase(operation, outcome);
        }
        return outcome;
    }

    /**
     * Returns what was read, if that is enough to decide this operation. A second copy in the same poll must read the
     * row again, because the first has written it since.
     */
    @Nullable
    InboxSnapshot snapshotIfCurrent(Operation operation) {
        if (snapshot == null) {
            return null;
        }
        Step step = snapshot.decideAlone(operation, engine.comparison());
        Operation foreseen = expected.get(operation.position());
        boolean clear = step == Step.RUN
                && foreseen != null
                && foreseen.hash().equals(operation.hash())
                && Objects.equals(foreseen.order(), operation.order())
                && !snapshot.hasCaseInFront(operation)
                && snapshot.lockRefusal(operation) == null
                && delivered.add(operation.hash());
        return clear || step == Step.SKIP_DONE ? snapshot : null;
    }

    @Override
    public void close() {
        if (snapshot != null) {
            snapshot.close();
        }
    }
}
