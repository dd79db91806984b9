package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.recovery.TimeLimit;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Step;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.Work;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.Assert;

/** Takes the deliveries of one scope through the {@link DeliveryRules}, round by round: read, decide, claim, run, record. */
public final class ScopeEngine implements Engine {
    private static final Logger LOG = LoggerFactory.getLogger(ScopeEngine.class);

    private final ScopeContext scope;
    private final CallQueue calls = new CallQueue();
    private final String lockOwnerOfLanes = Locks.newOwner();
    private final LeaseKeeper leases;
    private final AttemptRunner attempts;
    private final CaseOpener caseOpener;
    private final Dispositions dispositions;
    private final ContentComparison comparison;
    private final @Nullable ResultCache results;

    public ScopeEngine(ScopeContext scope) {
        this.scope = scope;
        this.leases = new LeaseKeeper(scope);
        this.attempts = new AttemptRunner(scope, leases, ConcurrentHashMap.newKeySet());
        this.caseOpener = new CaseOpener(scope);
        this.comparison = new ContentComparison(scope);
        this.dispositions = new Dispositions(scope, comparison);
        RedisClient redis = scope.locks().redis();
        this.results = redis == null || scope.source() != null ? null : new ResultCache(scope, redis);
    }

    @Override
    public Action action() {
        return scope.action();
    }

    @Override
    public RetryPolicy retryPolicy() {
        return scope.retry();
    }

    @Override
    public int parallelism() {
        return scope.parallelism();
    }

    @Override
    public Outage outage() {
        return scope.outage();
    }

    @Override
    public void noteTopic(Position position) {
        try {
            comparison.remadeAt(position);
        } catch (LostRace | InboxException | SourceAway e) {
            LOG.debug(
                    "Scope {}: the id of {} is not known yet: {}", scope.name(), position.topic(), Failures.outline(e));
        }
    }

    @Override
    public LookAhead lookAhead(List<Operation> operations) {
        return new PollSnapshot(this, operations, null);
    }

    @Override
    public LookAhead lookAheadOfLanes(List<Operation> operations) {
        return new PollSnapshot(this, operations, lockOwnerOfLanes);
    }

    @Override
    public Outcome<Object> deliver(Operation operation, Work work) {
        Function<Work, Outcome<Object>> delivery =
                own -> deliver(List.of(operation), own).get(0);
        boolean mayWaitInDatabase = operation.isCall()
                && action().effects() == Effects.TRANSACTIONAL
                && !scope.locks().isAvailable();
        return mayWaitInDatabase ? calls.inTurn(operation.hash(), work, delivery) : delivery.apply(work);
    }

    @Override
    public Outcome<Object> deliverCached(Operation operation, Work work) {
        return results == null
                ? deliver(operation, work)
                : results.deliver(operation, work.resultType(), () -> deliver(operation, work));
    }

    @Override
    public List<Outcome<Object>> deliver(List<Operation> operations, Work work) {
        return deliver(operations, work, null);
    }

    List<Outcome<Object>> deliver(List<Operation> operations, Work work, @Nullable PollSnapshot lookAhead) {
        scope.transaction().requireNoneOpen();
        Assert.isTrue(
                operations.size() <= 1
                        || action().effects() == Effects.TRANSACTIONAL
                        || (work.takesBatches() && action().effects() == Effects.EXTERNAL),
                "Only TRANSACTIONAL records, or an EXTERNAL batch, can share a commit");
        long start = System.nanoTime();
        BatchCursor cursor = new BatchCursor(operations.size());
        if (scope.rollbacks().takeSplit(operations)) {
            cursor.goOneByOne();
        }
        try (DeliveryGate.Ticket ticket = scope.gate().enter(scope.stats());
                TimeLimit.Held place = TimeLimit.hold(ticket.leave())) {
            for (List<Integer> next = cursor.next(); !next.isEmpty(); next = cursor.next()) {
                Obstacle obstacle = scope.takesWork() ? ticket.obstacle() : Obstacle.STOPPING;
                if (obstacle != null) {
                    cursor.defer(next.get(0), obstacle);
                } else {
                    round(operations, next, work, cursor, lookAhead);
                }
            }
        }
        List<Outcome<Object>> outcomes = cursor.outcomes();
        scope.stats().delivered(operations, outcomes, System.nanoTime() - start);

        return outcomes;
    }

    private void round(
            List<Operation> given, List<Integer> indexes, Work work, BatchCursor cursor, @Nullable PollSnapshot ahead) {
        try {
            List<Operation> operations = withStoredKeys(given);
            if (leases.hasUnrecordedOutcomes()) {
                leases.retryUnrecordedOutcomes(key -> indexes.stream()
                        .anyMatch(index -> operations.get(index).hash().equals(key)));
            }
            InboxSnapshot known = ahead == null ? null : ahead.snapshotIfCurrent(operations.get(0));
            if (known != null) {
                act(known, operations, indexes, work, cursor);
                return;
            }
            List<Operation> window = indexes.stream().map(operations::get).toList();
            try (InboxSnapshot snapshot = ahead == null
                    ? snapshot(window)
                    : new InboxSnapshot(scope, window, ahead.lockOwner, ahead.tombstones)) {
                act(snapshot, operations, indexes, work, cursor);
            }
        } catch (LostRace e) {
            cursor.next().stream().findFirst().ifPresent(cursor::lostRace);
        } catch (InboxException | SourceAway e) {
            cursor.next().stream().findFirst().ifPresent(index -> cursor.defer(index, obstacle(e)));
        }
    }

    private InboxSnapshot snapshot(List<Operation> operations) {
        return new InboxSnapshot(scope, operations, Locks.newOwner(), new Tombstones(scope));
    }

    /** A record that the inbox knows by its position keeps that key, or its redelivery would run under its id. */
    private List<Operation> withStoredKeys(List<Operation> operations) {
        Map<String, Key> byPosition = new HashMap<>();
        for (Operation operation : operations) {
            if (operation.traits().onceKeyedByPosition() && operation.position() != null) {
                byPosition.put(operation.position(), Key.ofPosition(scope.name(), operation.position()));
            }
        }
        if (byPosition.isEmpty()) {
            return operations;
        }
        Map<UUID, InboxRow> rows = scope.tables()
                .inbox()
                .read(byPosition.values().stream().map(Key::hash).toList());
        return operations.stream()
                .map(operation -> {
                    Key stored = byPosition.get(operation.position());
                    return stored != null && rows.containsKey(stored.hash())
                            ? operation.with(stored, operation.position())
                            : operation;
                })
                .toList();
    }

    private void act(
            InboxSnapshot snapshot, List<Operation> operations, List<Integer> indexes, Work work, BatchCursor cursor) {
        List<Claim> claims = new ArrayList<>(indexes.size());
        long owner = ThreadLocalRandom.current().nextLong();
        // A second copy of a key whose row this round changes waits for the next round.
        Set<UUID> changing = new HashSet<>();
        Set<@Nullable UUID> waitingSubjects = new HashSet<>();
        for (int index : indexes) {
            Operation operation = operations.get(index);
            UUID subject = operation.traits().subject();
            if (cursor.isStoppedAt(index) || changing.contains(operation.hash())) {
                waitingSubjects.add(subject);
                continue;
            }
            // A tombstone is judged by the record in front of it, so nothing of a Kafka key overtakes its waiting copy.
            if (subject != null && waitingSubjects.contains(subject)) {
                break;
            }
            Step step = snapshot.decide(operation, comparison);
            Tombstones.Kind kind = snapshot.tombstones.observe(operation, snapshot.row(operation), step);
            if (kind != Tombstones.Kind.NEW) {
                cursor.decide(index, dispositions.ofTombstone(kind, operation, snapshot.row(operation)));
                continue;
            }
            if (step == Step.RUN || step == Step.PARK_UNKNOWN) {
                changing.add(operation.hash());
            }
            if (step == Step.RUN && snapshot.lockRefusal(operation) == null) {
                claims.add(new Claim(index, operation, snapshot.row(operation), owner));
            } else if (!settlesEarlierAttempt(step, operation, snapshot.row(operation), work, index)) {
                cursor.decide(
                        index,
                        dispositions.of(step, operation, snapshot, work.repeatsResult() ? work.resultType() : null));
            }
        }
        if (claims.isEmpty()) {
            return;
        }
        attempts.run(claims, work, cursor);
        for (Claim claim : claims) {
            if (cursor.outcome(claim.index) instanceof Outcome.Ran) {
                snapshot.ran(claim.operation);
            }
        }
    }

    /** True means: decide again. A call has no stored record for the worker to ask with, so its retry asks. */
    private boolean settlesEarlierAttempt(
            Step step, Operation operation, @Nullable InboxRow row, Work work, int index) {
        if (row == null) {
            return false;
        }
        if (step == Step.PARK_UNKNOWN && caseOpener.failIfCertain(row)) {
            return true;
        }
        if (!operation.isCall() || !(work.hasReconciler() || action().effects() == Effects.STEPS)) {
            return false;
        }
        if (step == Step.PARK_UNKNOWN) {
            caseOpener.expire(operation, row);
            return true;
        }
        return step == Step.SKIP_UNKNOWN
                && DeliveryRules.hasLanded(row, scope.reconcileAfter())
                && Engine.isSettled(ask(operation, row, work, index));
    }

    private Outcome<Object> ask(Operation operation, InboxRow row, Work work, int index) {
        // After a jump ahead, a lease and the time for a request to land seem to be over when they are not.
        if (!scope.store().clock().hasBeenSteadyFor(scope.lease().plus(scope.reconcileAfter()))) {
            return new Outcome.Deferred<>(Obstacle.BUSY);
        }
        if (action().effects() == Effects.STEPS) {
            return new StepReconciliation(scope).ask(operation, row, work, index);
        }
        // The work's reconciler knows no step's key, and its "happened" would skip the remaining steps.
        return row.stepped()
                ? new Outcome.Failed<>(
                        new NeedsPerson("The doubt is about a step, and the work no longer has effects = STEPS"))
                : new Reconciliation(scope).ask(operation, row, work, index, leases);
    }

    @Override
    public Outcome<Object> park(Operation given, Throwable failure) {
        scope.stats().noteLateCase();
        try {
            Operation operation = withStoredKeys(List.of(given)).get(0);
            Outcome<Object> outcome = Store.retrying(() -> {
                try (InboxSnapshot snapshot = snapshot(List.of(operation))) {
                    Step step = snapshot.decideAlone(operation, comparison);
                    if (step == Step.PARK_NO_KEY) {
                        snapshot.tombstones.observe(operation, null, step);
                    }
                    return step == Step.RUN || step == Step.PARK_NO_KEY
                            ? caseOpener.failed(operation, snapshot.row(operation), failure)
                            : dispositions.of(step, operation, snapshot, null);
                }
            });
            scope.stats().delivered(List.of(operation), List.of(outcome), 0);
            return outcome;
        } catch (LostRace | InboxException | SourceAway e) {
            return new Outcome.Deferred<>(obstacle(e));
        }
    }

    private Obstacle obstacle(RuntimeException trouble) {
        if (trouble instanceof SourceAway) {
            LOG.warn(
                    "Scope {}: a record must be parked or compared, but cannot be read again just now: {}",
                    scope.name(),
                    Failures.outline(trouble));
            return Obstacle.SOURCE_AWAY;
        }
        if (Trouble.of(trouble).isBusy()) {
            return Obstacle.BUSY;
        }
        scope.stats().databaseAway(trouble);
        return Obstacle.DATABASE_AWAY;
    }

    @Override
    public Optional<KeyStatus> status(UUID key) {
        return scope.tables().inbox().status(key);
    }

    public ScopeContext scope() {
        return scope;
    }

    public ContentComparison comparison() {
        return comparison;
    }

    public LeaseKeeper leases() {
        return leases;
    }

    /** Asks the reconciler about a replayed record. */
    public Outcome<Object> reconcile(Operation operation, InboxRow row, Work work) {
        try (DeliveryGate.Ticket ticket = scope.gate().enter(scope.stats());
                TimeLimit.Held place = TimeLimit.hold(ticket.leave())) {
            return ticket.obstacle() != null ? new Outcome.Deferred<>(ticket.obstacle()) : ask(operation, row, work, 0);
        }
    }
}
