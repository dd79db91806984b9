package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.Position;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.Assert;
import tools.jackson.core.JacksonException;

/**
 * Takes the deliveries of one scope through the {@code Rules}: survey, decide, claim, run, record. A single record, a
 * group, a batch, a replay and an HTTP request all come this way. For adapters.
 */
public final class Engine {
    private static final Logger LOG = LoggerFactory.getLogger(Engine.class);

    private final ScopeContext scope;
    private final Admission admission;
    private final Leases leases;
    private final Parking parking;
    private final Reconciliation reconciliation;
    private final Sameness sameness;

    Engine(ScopeContext scope, Admission admission) {
        this.scope = scope;
        this.admission = admission;
        this.leases = new Leases(scope);
        this.parking = new Parking(scope);
        this.sameness = new Sameness(scope);
        this.reconciliation = new Reconciliation(scope);
    }

    public String name() {
        return scope.name();
    }

    public Effects effects() {
        return scope.definition().effects;
    }

    public RetryPolicy retryPolicy() {
        return scope.retry();
    }

    /** Stores which topic of its name is delivering this position, so that one made anew is noticed. */
    public void noteTopic(Position position) {
        try {
            sameness.remadeAt(position);
        } catch (LostRace | InboxException | SourceAway e) {
            LOG.debug(
                    "Scope {}: the id of {} is not known yet: {}", scope.name(), position.topic(), Failures.outline(e));
        }
    }

    /** Surveys and locks records that will be delivered one by one. Their fingerprints are not needed yet. */
    public LookAhead lookAhead(List<Operation> operations) {
        return new LookAhead(scope, operations);
    }

    public Outcome<Object> deliver(Operation operation, Work work, @Nullable LookAhead lookAhead) {
        return deliver(List.of(operation), work, lookAhead).get(0);
    }

    /**
     * Delivers operations in order, with as few transactions as it can, and returns their outcomes. The first that is
     * not {@linkplain Outcome#isSettled settled} must come again, and so must all behind it.
     */
    public List<Outcome<Object>> deliver(List<Operation> operations, Work work) {
        return deliver(operations, work, null);
    }

    private List<Outcome<Object>> deliver(List<Operation> operations, Work work, @Nullable LookAhead lookAhead) {
        scope.transaction().requireNoneOpen();
        Assert.isTrue(
                operations.size() <= 1 || work.takesBatches() || scope.definition().effects == Effects.TRANSACTIONAL,
                "EXTERNAL records cannot share a commit");
        long start = System.nanoTime();
        Progress progress = new Progress(operations.size());
        if (!scope.fragile().isEmpty()
                && operations.stream().anyMatch(each -> scope.fragile().remove(each.hash()))) {
            progress.goOneByOne();
        }
        try (Admission.Ticket ticket = admission.enter()) {
            for (List<Integer> next = progress.next(); !next.isEmpty(); next = progress.next()) {
                if (ticket.obstacle() != null) {
                    progress.defer(next.get(0), ticket.obstacle());
                } else {
                    round(operations, next, work, progress, lookAhead);
                }
            }
        }
        List<Outcome<Object>> outcomes = progress.outcomes();
        scope.stats().delivered(operations, outcomes, System.nanoTime() - start);
        if (lookAhead != null) {
            lookAhead.learn(operations.get(0), outcomes.get(0));
        }
        return outcomes;
    }

    private void round(
            List<Operation> given, List<Integer> indexes, Work work, Progress progress, @Nullable LookAhead ahead) {
        try {
            List<Operation> operations = withStoredKeys(given);
            leases.payDebts(key -> indexes.stream()
                    .anyMatch(index -> operations.get(index).hash().equals(key)));
            Survey known = ahead == null ? null : ahead.vouchingFor(operations.get(0), sameness);
            if (known != null) {
                act(known, operations, indexes, work, progress);
                return;
            }
            List<Operation> window = indexes.stream().map(operations::get).toList();
            try (Survey survey =
                    ahead == null ? survey(window) : new Survey(scope, window, ahead.lockOwner(), ahead.tombstones)) {
                act(survey, operations, indexes, work, progress);
            }
        } catch (LostRace e) {
            progress.next().stream().findFirst().ifPresent(progress::lostRace);
        } catch (InboxException | SourceAway e) {
            progress.next().stream().findFirst().ifPresent(index -> progress.defer(index, obstacle(e)));
        }
    }

    private Survey survey(List<Operation> operations) {
        return new Survey(scope, operations, Locks.newOwner(), new Tombstones(scope));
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
        Map<UUID, Row> rows = scope.database()
                .run(session -> session.inbox()
                        .read(byPosition.values().stream().map(Key::hash).toList()));
        return operations.stream()
                .map(operation -> {
                    Key stored = byPosition.get(operation.position());
                    return stored != null && rows.containsKey(stored.hash())
                            ? operation.with(stored, operation.position())
                            : operation;
                })
                .toList();
    }

    private void act(Survey survey, List<Operation> operations, List<Integer> indexes, Work work, Progress progress) {
        List<Claim> claims = new ArrayList<>(indexes.size());
        // A second copy of a key whose row this round changes waits for the next round.
        Set<UUID> changing = new HashSet<>();
        Set<@Nullable UUID> waitingSubjects = new HashSet<>();
        for (int index : indexes) {
            Operation operation = operations.get(index);
            UUID subject = operation.traits().subject();
            if (progress.isStoppedAt(index) || changing.contains(operation.hash())) {
                waitingSubjects.add(subject);
                continue;
            }
            // A tombstone is judged by the record in front of it, so nothing of a Kafka key overtakes its waiting copy.
            if (subject != null && waitingSubjects.contains(subject)) {
                break;
            }
            Rules.Step step = survey.decide(operation, sameness);
            Tombstones.Kind kind = survey.tombstones.observe(operation, survey.row(operation), step);
            if (kind != Tombstones.Kind.NEW) {
                progress.decide(
                        index,
                        kind == Tombstones.Kind.IDLE
                                ? skipTombstone(operation, survey.row(operation))
                                : parking.doubtfulTombstone(operation));
                continue;
            }
            if (step == Rules.Step.RUN || step == Rules.Step.PARK_UNKNOWN) {
                changing.add(operation.hash());
            }
            if (step == Rules.Step.RUN && survey.lockRefusal(operation) == null) {
                claims.add(new Claim(index, operation, survey.row(operation)));
            } else if (!settleDoubtOfCall(step, operation, survey, work, index)) {
                progress.decide(index, withoutRunning(step, operation, survey, work.resultType()));
            }
        }
        if (claims.isEmpty()) {
            return;
        }
        if (scope.definition().effects == Effects.TRANSACTIONAL) {
            new TransactionalAttempt(scope, claims, work, progress).run();
        } else {
            new ExternalAttempt(scope, claims, work, progress, leases, parking).run();
        }
        for (Claim claim : claims) {
            if (progress.hasRun(claim.index)) {
                survey.ran(claim.operation);
            }
        }
    }

    /** The row is what keeps a redelivery from running it, by when the key may have a record again. */
    private Outcome<Object> skipTombstone(Operation operation, @Nullable Row row) {
        scope.database()
                .inTransaction(session -> session.waitingAtMost(2)
                        .inbox()
                        .claim(List.of(new Claim(0, operation, row)), new Inbox.Terms(scope.name(), State.SUCCEEDED)));
        return new Outcome.Duplicate<>(null, false);
    }

    /** A call has no stored record for the worker to ask with, so its retry asks. True means: decide again. */
    private boolean settleDoubtOfCall(Rules.Step step, Operation operation, Survey survey, Work work, int index) {
        Row row = survey.row(operation);
        if (row == null || operation.position() != null || !work.hasReconciler()) {
            return false;
        }
        if (step == Rules.Step.PARK_UNKNOWN) {
            parking.expire(operation, row);
            return true;
        }
        return step == Rules.Step.SKIP_UNKNOWN
                && Rules.hasLanded(row, scope.reconcileAfter())
                && reconciliation.ask(operation, row, work, index).isSettled();
    }

    private Outcome<Object> withoutRunning(
            Rules.Step step, Operation operation, Survey survey, @Nullable Type resultType) {
        Row row = survey.row(operation);
        Outcome<Object> outcome = switch (step) {
            case SKIP_PARKED -> skipParked(operation, requireNonNull(survey.caseAt(operation)));
            case PARK_NO_KEY -> parking.withoutKey(operation);
            case COMPARE -> throw new IllegalStateException("The survey compares before it decides");
            case PARK_CONFLICT ->
                requireNonNull(row).isAt(operation.position())
                        ? parking.inRemadeTopic(sameness.apart(operation))
                        : parking.conflict(operation, row);
            case SKIP_DONE -> duplicate(requireNonNull(row), resultType);
            case DEFER_BUSY -> new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
            case PARK_UNKNOWN -> parking.expire(operation, requireNonNull(row));
            case SKIP_UNKNOWN -> new Outcome.Parked<>(Reason.UNKNOWN, null);
            case PARK_HELD -> parking.hold(operation);
            case DEFER_TOO_MANY_HELD -> new Outcome.Deferred<>(Outcome.Obstacle.TOO_MANY_HELD);
            case RUN -> new Outcome.Deferred<>(requireNonNull(survey.lockRefusal(operation)));
        };
        if (outcome instanceof Outcome.Parked) {
            survey.occupy(operation, outcome);
        }
        return outcome;
    }

    private Outcome<Object> skipParked(Operation operation, StoredCase stored) {
        if (sameness.isAnotherRecord(operation, stored)) {
            return parking.inRemadeTopic(sameness.apart(operation));
        }
        parking.supplyBytes(operation, stored);
        return stored.view().isOpen()
                ? new Outcome.Parked<>(stored.reason(), null)
                : new Outcome.Duplicate<>(null, false);
    }

    private static Outcome<Object> duplicate(Row row, @Nullable Type resultType) {
        try {
            return new Outcome.Duplicate<>(Json.read(row.result(), resultType), row.state() == State.DISCARDED);
        } catch (JacksonException e) {
            return new Outcome.Failed<>(
                    new IllegalStateException("The operation is done, but its stored result is no " + resultType, e));
        }
    }

    /** Parks a record as FAILED, unless the rules dispose of it in another way: a copy may have succeeded. */
    public Outcome<Object> park(Operation given, Throwable failure) {
        try {
            Operation operation = withStoredKeys(List.of(given)).get(0);
            Outcome<Object> outcome = Database.retrying(() -> {
                try (Survey survey = survey(List.of(operation))) {
                    Rules.Step step = survey.decideAlone(operation, sameness);
                    if (step == Rules.Step.PARK_NO_KEY) {
                        survey.tombstones.observe(operation, null, step);
                    }
                    return step == Rules.Step.RUN || step == Rules.Step.PARK_NO_KEY
                            ? parking.failed(operation, survey.row(operation), failure)
                            : withoutRunning(step, operation, survey, null);
                }
            });
            scope.stats().delivered(List.of(operation), List.of(outcome), 0);
            return outcome;
        } catch (LostRace | InboxException | SourceAway e) {
            return new Outcome.Deferred<>(obstacle(e));
        }
    }

    private Outcome.Obstacle obstacle(RuntimeException trouble) {
        if (trouble instanceof SourceAway) {
            LOG.warn(
                    "Scope {}: a record must be parked or compared, but cannot be read again just now: {}",
                    scope.name(),
                    Failures.outline(trouble));
            return Outcome.Obstacle.SOURCE_AWAY;
        }
        if (trouble instanceof LostRace || Failures.isContention(trouble)) {
            return Outcome.Obstacle.BUSY;
        }
        scope.stats().databaseAway(trouble);
        return Outcome.Obstacle.DATABASE_AWAY;
    }

    /** Returns a cache of this scope's results, which does nothing without Redis. */
    public ResultCache resultCache() {
        return new ResultCache(scope);
    }

    /** Answers "what became of this key?". */
    public Optional<KeyStatus> status(UUID key) {
        return scope.database().run(session -> session.inbox().statuses(List.of(key))).stream()
                .findFirst();
    }

    ScopeContext scope() {
        return scope;
    }

    Sameness sameness() {
        return sameness;
    }

    Leases leases() {
        return leases;
    }

    Parking parking() {
        return parking;
    }

    /** Asks the reconciler about a replayed record. */
    Outcome<Object> reconcile(Operation operation, Row row, Work work) {
        try (Admission.Ticket ticket = admission.enter()) {
            return ticket.obstacle() != null
                    ? new Outcome.Deferred<>(ticket.obstacle())
                    : reconciliation.ask(operation, row, work, 0);
        }
    }
}
