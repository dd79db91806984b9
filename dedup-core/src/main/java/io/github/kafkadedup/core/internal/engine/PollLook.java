package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.parking.Tombstones;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.internal.store.MoveTable;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One look at the inbox for a whole poll. It is only a cache: it can say "done", which stays true unless the database goes back in time, or "go
 * and claim", which the claim itself checks.
 */
final class PollLook implements LookAhead {
    final UUID lockOwner;
    final Tombstones tombstones;
    private final ScopeEngine engine;
    private final Decider decider;
    private final BooleanSupplier missesACase;
    private final Moment locksEnd;
    private final LossWatch losses;
    private long setbacks;
    private final Map<@Nullable Position, Operation> expected = new HashMap<>();
    private final Set<UUID> delivered = ConcurrentHashMap.newKeySet();
    private @Nullable InboxSnapshot snapshot;
    private Locks.@Nullable Held locks;

    PollLook(
            ScopeEngine engine,
            InboxReader reader,
            Decider decider,
            List<Operation> operations,
            UUID lockOwner,
            BooleanSupplier missesACase) {
        this.engine = engine;
        this.decider = decider;
        this.lockOwner = lockOwner;
        this.missesACase = missesACase;
        boolean ofTenants = engine.scope().hasTenants();
        locksEnd = Moment.in(Collections.min(List.of(
                reader.locks().ttl(),
                ofTenants ? MoveTable.LOOK_LASTS : reader.locks().ttl())));
        tombstones = reader.newTombstones();
        operations.forEach(operation -> expected.put(operation.position(), operation));
        losses = reader.losses();
        setbacks = losses.setbacks();
        try {
            if (!operations.isEmpty()) {
                losses.requireChecked(operations);
                setbacks = losses.setbacks();
                InboxSnapshot read = reader.read(operations, tombstones);
                // A record behind a case gets a look of its own when it comes up. Until then its lock would keep the
                // worker from a held copy, and the poll would hold more and more behind that.
                locks = reader.lock(
                        read,
                        operations.stream()
                                .filter(each -> !read.hasCaseInFront(each))
                                .toList(),
                        lockOwner);
                snapshot = read;
            }
        } catch (InboxException | LostRace | SourceAway e) {
            // Each delivery will read for itself, meet the same trouble, and report it.
        }
    }

    @Override
    public boolean isStale() {
        return locksEnd.hasCome() || losses.setbacks() != setbacks || missesACase.getAsBoolean();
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
     * Tells whether what was read is enough to decide this operation. A second copy in the same poll must read the
     * row again, because the first has written it since.
     */
    boolean takeFor(Operation operation) {
        if (snapshot == null || losses.setbacks() != setbacks || (operation.tenant() != null && locksEnd.hasCome())) {
            return false;
        }
        Handling handling = decider.decideAlone(operation, snapshot);
        Operation foreseen = expected.get(operation.position());
        return handling == Handling.SKIP_DONE
                || (handling == Handling.RUN
                        && foreseen != null
                        && foreseen.hash().equals(operation.hash())
                        && Objects.equals(foreseen.order(), operation.order())
                        && Objects.equals(foreseen.tenant(), operation.tenant())
                        && !snapshot.hasCaseInFront(operation)
                        && locks().refusal(operation.hash()) == null
                        && delivered.add(operation.hash()));
    }

    InboxSnapshot snapshot() {
        return requireNonNull(snapshot);
    }

    Locks.Held locks() {
        return requireNonNull(locks);
    }

    @Override
    public void close() {
        if (locks != null) {
            locks.close();
        }
    }
}
