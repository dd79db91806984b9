package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.internal.attempt.BatchCursor;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.ReservedConnection;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.local.DatabaseLog;
import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.ScopeStats;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.parking.CaseOpener;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Lanes;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes the deliveries of one scope through {@link Rounds}, until each has its outcome. */
public record ScopeEngine(
        ScopeSettings scope,
        DeliveryGate gate,
        ReservedConnection reserved,
        Rounds rounds,
        ScopeStats stats,
        DatabaseLog log,
        Outage outage,
        LossWatch losses,
        Lanes lanes)
        implements Engine {
    private static final Logger LOG = LoggerFactory.getLogger(ScopeEngine.class);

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
    public void noteTopic(Position position) {
        try {
            rounds.decider().comparison().remadeAt(position);
        } catch (LostRace | InboxException | SourceAway e) {
            LOG.debug(
                    "Scope {}: the id of {} is not known yet: {}", scope.name(), position.topic(), Failures.outline(e));
        }
    }

    /** An error handler may park a record of a poll and let the poll go on. The next record with that Kafka key must then be held. */
    @Override
    public LookAhead lookAhead(List<Operation> operations) {
        CaseOpener opener = rounds.dispositions().caseOpener();
        long lateCases = opener.lateCases();
        return look(operations, Locks.newOwner(), () -> opener.lateCases() != lateCases);
    }

    @Override
    public LookAhead lookAheadOfLanes(List<Operation> operations, UUID lockOwner) {
        return look(operations, lockOwner, () -> false);
    }

    private LookAhead look(List<Operation> operations, UUID lockOwner, BooleanSupplier missesACase) {
        return new PollLook(this, rounds.reader(), rounds.decider(), operations, lockOwner, missesACase);
    }

    @Override
    public List<Outcome<Object>> deliver(List<Operation> operations, Work work) {
        return deliver(operations, work, null);
    }

    List<Outcome<Object>> deliver(List<Operation> operations, Work work, @Nullable PollLook look) {
        BatchCursor cursor = rounds.runner().attempts().cursorFor(operations, work);
        Moment start = Moment.now();
        List<Outcome<Object>> outcomes = admit(refusal -> {
            for (List<Integer> next = cursor.next(); !next.isEmpty(); next = cursor.next()) {
                Obstacle obstacle = gate.takesWork() ? refusal : Obstacle.STOPPING;
                if (obstacle != null) {
                    cursor.defer(next.get(0), obstacle);
                } else {
                    round(operations, next, work, cursor, look);
                }
            }
            return cursor.outcomes();
        });
        stats.delivered(operations, outcomes, start.age());
        if (outcomes.stream().anyMatch(ScopeEngine::showsLostConnection)) {
            losses.noteLostConnection();
        } else if (!outcomes.isEmpty() && !(outcomes.get(0) instanceof Outcome.Deferred)) {
            log.answers();
        }
        return outcomes;
    }

    public static boolean showsLostConnection(Outcome<Object> outcome) {
        return outcome instanceof Outcome.Deferred<Object> later
                && (later.obstacle() == Obstacle.DATABASE_AWAY || later.obstacle() == Obstacle.IN_DOUBT);
    }

    /** Gives the delivery what keeps it out, or null. While it is inside, a shutdown waits, and it counts for the reserved connection. */
    private <T> T admit(Function<@Nullable Obstacle, T> delivery) {
        try (TimeLimit.Held inside = TimeLimit.releasing(gate.enter())) {
            Runnable leave;
            try {
                leave = gate.isOpen() ? reserved.enter() : null;
            } catch (RuntimeException e) {
                return delivery.apply(obstacle(e));
            }
            try (TimeLimit.Held counted = leave == null ? null : TimeLimit.releasing(leave)) {
                return delivery.apply(leave == null ? Obstacle.STOPPING : null);
            }
        }
    }

    private void round(
            List<Operation> operations, List<Integer> indexes, Work work, BatchCursor cursor, @Nullable PollLook look) {
        try {
            rounds.run(operations, indexes, work, cursor, look);
        } catch (LostRace e) {
            cursor.next().stream().findFirst().ifPresent(cursor::lostRace);
        } catch (InboxException | SourceAway e) {
            cursor.next().stream().findFirst().ifPresent(index -> cursor.defer(index, obstacle(e)));
        }
    }

    @Override
    public Outcome<Object> park(Operation operation, Throwable failure) {
        try {
            Outcome<Object> outcome = rounds.park(operation, failure);
            stats.delivered(List.of(operation), List.of(outcome), Duration.ZERO);
            return outcome;
        } catch (LostRace | InboxException | SourceAway e) {
            return new Outcome.Deferred<>(obstacle(e));
        }
    }

    /** Says what a delivery that has met this trouble waits for, and logs that. */
    public Obstacle obstacle(RuntimeException trouble) {
        if (trouble instanceof SourceAway) {
            LOG.warn(
                    "Scope {}: a record waits, because it or its group's offsets cannot be read just now: {}",
                    scope.name(),
                    Failures.outline(trouble));
            return Obstacle.SOURCE_AWAY;
        }
        if (Trouble.of(trouble).isBusy()) {
            return Obstacle.BUSY;
        }
        log.away(trouble);
        return Obstacle.DATABASE_AWAY;
    }

    @Override
    public Optional<KeyStatus> status(@Nullable String tenant, UUID key) {
        return rounds.reader().store().tables().inbox().status(key);
    }

    /** Tells whether the tenant is being moved, or has left this database. */
    public boolean hasMoved(String tenant) {
        return !rounds.reader().store().tables().moves().among(List.of(tenant)).isEmpty();
    }

    /** Asks the reconciler about a replayed record. */
    public Outcome<Object> reconcile(Operation operation, InboxRow row, Work work) {
        return admit(refusal -> refusal != null
                ? new Outcome.Deferred<>(refusal)
                : rounds.reconcilers().ask(operation, row, work, 0));
    }
}
