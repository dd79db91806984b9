package io.github.kafkadedup.core;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One survey of the records that a thread is about to deliver one by one. It is only a cache: it can say "done",
 * which never stops being true, or "go and claim", which the claim itself checks. Closing it releases its locks.
 * For adapters.
 */
public final class LookAhead implements AutoCloseable {
    private final String lockOwner = Locks.newOwner();
    private final Map<@Nullable String, Operation> expected = new HashMap<>();
    private final Set<UUID> delivered = new HashSet<>();
    private final long staleAt;
    private final @Nullable Survey survey;
    final Tombstones tombstones;

    LookAhead(ScopeContext scope, List<Operation> operations) {
        staleAt = System.nanoTime() + scope.locks().ttl().toNanos();
        operations.forEach(operation -> expected.put(operation.position(), operation));
        tombstones = new Tombstones(scope);
        survey = operations.isEmpty() ? null : surveyOrNull(scope, operations);
    }

    private @Nullable Survey surveyOrNull(ScopeContext scope, List<Operation> operations) {
        try {
            return new Survey(scope, operations, lockOwner, tombstones);
        } catch (InboxException deliveryWillMeetIt) {
            return null;
        }
    }

    /** Tells whether the locks have run out, so that the remaining records need a new look. */
    public boolean isStale() {
        return System.nanoTime() - staleAt > 0;
    }

    String lockOwner() {
        return lockOwner;
    }

    /** Returns the survey, if it is enough to decide this operation. It vouches for each new key only once. */
    @Nullable
    Survey vouchingFor(Operation operation, Sameness sameness) {
        if (survey == null) {
            return null;
        }
        Rules.Step step = survey.decideAlone(operation, sameness);
        Operation foreseen = expected.get(operation.position());
        boolean clear = step == Rules.Step.RUN
                && foreseen != null
                && foreseen.hash().equals(operation.hash())
                && Objects.equals(foreseen.order(), operation.order())
                && !survey.isOccupied(operation)
                && survey.lockRefusal(operation) == null
                && delivered.add(operation.hash());
        return clear || step == Rules.Step.SKIP_DONE ? survey : null;
    }

    void learn(Operation operation, Outcome<?> outcome) {
        if (survey != null && !(outcome instanceof Outcome.Ran || outcome instanceof Outcome.Duplicate)) {
            survey.occupy(operation, outcome);
        }
    }

    @Override
    public void close() {
        if (survey != null) {
            survey.close();
        }
    }
}
