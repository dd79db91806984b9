package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.key.Text;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens cases, each in one transaction with the state that it explains. */
final class Parking {
    private static final Logger LOG = LoggerFactory.getLogger(Parking.class);
    private static final String LEASE_RAN_OUT = "The lease ran out: the owner died, froze or lost the database";

    private final ScopeContext scope;

    Parking(ScopeContext scope) {
        this.scope = scope;
    }

    Outcome<Object> withoutKey(Operation operation) {
        return park(operation, 0, Plan.forPerson(Reason.NO_KEY), operation.key().label(), session -> {});
    }

    Outcome<Object> conflict(Operation operation, Row row) {
        // A caller is there to be told, and has nothing stored that could be replayed.
        if (operation.position() == null) {
            return new Outcome.Parked<>(Reason.CONFLICT, null);
        }
        String error = (row.conflicted() && row.fingerprint().matches(operation.fingerprint())
                        ? "The id header has been used for other content, so it proves no duplicate"
                        : "The key was used for other content")
                + ": first at " + requireNonNullElse(row.position(), "a call");
        return park(operation, 0, Plan.forPerson(Reason.CONFLICT), error, session -> {
            if (operation.traits().weakId() && !row.conflicted()) {
                session.inbox().noteConflict(row.hash());
            }
        });
    }

    /** The case stands under the tombstone's subject, where the record that proves it a copy finds it. */
    Outcome<Object> doubtfulTombstone(Operation operation) {
        Key subject = new Key(
                requireNonNull(operation.traits().subject()),
                operation.key().label(),
                operation.key().source());
        return parkOnce(
                operation.with(subject, operation.position()),
                "The tombstone may be a copy that would delete a newer record, or may be new");
    }

    /** Parks a record at a position of its own, since a record from before its topic was made anew has the real one. */
    Outcome<Object> inRemadeTopic(Operation operation) {
        return parkOnce(operation, "The topic was made anew, and another record had this position in the old one");
    }

    /** Parks a CONFLICT at a position whose case nobody has looked for yet. */
    private Outcome<Object> parkOnce(Operation operation, String error) {
        StoredCase stored = operation.replayOf() != null
                ? null
                : scope.database()
                        .find(session -> session.caseQueries().at(scope.name(), requireNonNull(operation.position())));
        if (stored != null) {
            return stored.view().isOpen()
                    ? new Outcome.Parked<>(stored.reason(), null)
                    : new Outcome.Duplicate<>(null, false);
        }
        return park(operation, 0, Plan.forPerson(Reason.CONFLICT), error, session -> {});
    }

    Outcome<Object> hold(Operation operation) {
        // Due at once, because the case in front may be closing at this very moment.
        Plan plan = new Plan(Reason.HELD, StoredCase.MOST_ASKS, scope.retry().tries(), Duration.ZERO);
        return park(operation, 0, plan, "An earlier record with the same Kafka key has an open case", session -> {});
    }

    /** Writing the row as well makes this and the success of a copy exclude each other. */
    Outcome<Object> failed(Operation operation, @Nullable Row read, Throwable failure) {
        String error = Failures.describe(failure);
        boolean keyed = operation.key().source() != KeySource.NONE;
        // An unreadable record says nothing about the row that its position may have from a day when it was readable.
        Row row = keyed ? read : null;
        int attempt = row != null ? row.attempt() : keyed ? 1 : 0;
        return park(operation, attempt, Plan.forPerson(Reason.FAILED), error, session -> {
            if (row != null) {
                session.inbox().move(row, State.FAILED, error);
            } else if (keyed) {
                session.inbox().insert(List.of(operation), new Inbox.Terms(scope.name(), State.FAILED));
            }
        });
    }

    Outcome<Object> expire(Operation operation, Row row) {
        return park(
                operation,
                row.attempt(),
                planForDoubt(operation),
                LEASE_RAN_OUT,
                session -> session.inbox().move(row, State.UNKNOWN, LEASE_RAN_OUT));
    }

    /**
     * Ends an attempt that began and did not record its success.
     *
     * @param stoppedInTime whether it was over before a reconciler could be asked about it
     */
    Outcome<Object> doubt(Claim claim, Throwable failure, boolean stoppedInTime) {
        try {
            return Database.retrying(() -> recordDoubt(claim, failure, stoppedInTime));
        } catch (LostRace | InboxException | SourceAway e) {
            // Unless somebody has ended the attempt, the row stays PROCESSING and its lease will run out.
            LOG.warn(
                    "Scope {}: attempt {} at key {} ended in doubt ({}), which cannot be recorded yet ({})",
                    scope.name(),
                    claim.attempt,
                    claim.hash(),
                    Failures.outline(failure),
                    Failures.outline(e));
            return new Outcome.Deferred<>(
                    e instanceof SourceAway ? Outcome.Obstacle.SOURCE_AWAY : Outcome.Obstacle.DATABASE_AWAY);
        }
    }

    private Outcome<Object> recordDoubt(Claim claim, Throwable failure, boolean stoppedInTime) {
        Operation operation = claim.operation;
        String error = Failures.describe(failure);
        Row row = scope.database().find(session -> session.inbox().read(claim.hash()));
        // Also where the row is UNKNOWN already: a request may be in flight right now, so its time to land begins now.
        java.util.function.Consumer<Session> fallSilent = session -> {
            session.inbox().move(requireNonNull(row), State.UNKNOWN, error);
            session.inbox().forgetSignsOfLife(claim);
        };
        switch (Rules.doubt(claim.attempt, row)) {
            case ALREADY_SUCCEEDED -> {
                return new Outcome.Duplicate<>(claim.result, false);
            }
            case ALREADY_PARKED -> scope.database().inTransaction(fallSilent);
            case PARK -> park(operation, claim.attempt, planForDoubt(operation), error, fallSilent);
            case CONTEST -> {
                // A reconciler's verdict waits for reconcile-after, but a person's may have come at once.
                boolean verdictStands = stoppedInTime
                        && row != null
                        && scope.database()
                                .run(session ->
                                        session.caseQueries().where("key_hash = ? AND decisions > 0", claim.hash()))
                                .isEmpty();
                if (!verdictStands) {
                    contest(claim, row, error);
                }
            }
        }
        LOG.warn(
                "Scope {}: attempt {} at key {} ended in doubt: {}",
                scope.name(),
                claim.attempt,
                claim.hash(),
                Failures.outline(failure));
        return new Outcome.Parked<>(Reason.UNKNOWN, failure);
    }

    private void contest(Claim claim, @Nullable Row row, String error) {
        String note = Text.line(
                "Attempt " + claim.attempt + " went on after it had been ended, so the effect may have happened twice. "
                        + error,
                1000);
        CaseTable.Entry entry = new CaseTable.Entry(
                scope.name(),
                claim.operation,
                row == null ? claim.attempt : row.attempt(),
                Plan.forPerson(Reason.UNKNOWN),
                note,
                true);
        store(entry, session -> {
            // No newer attempt has got anywhere, and now none may begin.
            if (row != null && row.state() == State.FAILED) {
                session.inbox().move(row, State.UNKNOWN, note);
            }
        });
    }

    private Plan planForDoubt(Operation operation) {
        if (!scope.definition().hasReconciler || operation.position() == null) {
            return Plan.forPerson(Reason.UNKNOWN);
        }
        // A replay that ends in doubt again goes on with the same budget, so that the circle ends.
        String position = operation.position();
        StoredCase earlier =
                scope.database().find(session -> session.caseQueries().at(scope.name(), position));
        int asks = earlier != null && earlier.view().kept().hasBytes() ? earlier.asksLeft() : StoredCase.MOST_ASKS;
        return new Plan(Reason.UNKNOWN, asks, 0, asks == 0 ? null : scope.reconcileAfter());
    }

    /** A case that was opened without its record gets the bytes from the delivery that comes back with them. */
    void supplyBytes(Operation operation, StoredCase stored) {
        if (stored.view().isOpen() && stored.view().kept() == Original.Kept.NONE) {
            Original original = SourceAway.asking(operation.original());
            if (!original.kept().hasBytes()) {
                return;
            }
            scope.database().inTransaction(session -> {
                session.cases().keep(stored.id(), original);
                session.cases()
                        .reopen(
                                stored,
                                new CaseTable.Entry(
                                        scope.name(),
                                        operation,
                                        stored.view().attempt(),
                                        stored.reason() == Reason.UNKNOWN
                                                ? planForDoubt(operation)
                                                : Plan.unchanged(stored, Duration.ZERO),
                                        stored.view().error(),
                                        false));
            });
        }
    }

    private Outcome<Object> park(
            Operation operation, int attempt, Plan plan, String error, java.util.function.Consumer<Session> state) {
        store(new CaseTable.Entry(scope.name(), operation, attempt, plan, error, false), state);
        return new Outcome.Parked<>(plan.reason(), null);
    }

    private void store(CaseTable.Entry entry, java.util.function.Consumer<Session> state) {
        Original original = SourceAway.asking(entry.operation().original());
        Reason reason = entry.plan().reason();
        Replay replay = entry.operation().replayOf();
        scope.database().inTransaction(patient -> {
            Session session = patient.waitingAtMost(2);
            state.accept(session);
            StoredCase existing = session.caseQueries().at(scope.name(), entry.position());
            if (existing == null) {
                patient.cases().open(entry, original);
                return;
            }
            // A doubt is never dropped. Anything else yields to whoever has touched the case meanwhile.
            LostRace.unless(reason == Reason.UNKNOWN
                    || (replay != null && replay.taken().version() == existing.version()));
            session.cases().reopen(existing, entry);
            if (!existing.view().kept().hasBytes()) {
                patient.cases().keep(existing.id(), original);
            }
        });
        LOG.atLevel(reason == Reason.HELD ? org.slf4j.event.Level.DEBUG : org.slf4j.event.Level.WARN)
                .log(
                        "Scope {}: parked {} as {}, key {}",
                        scope.name(),
                        entry.position(),
                        reason,
                        entry.operation().hash());
    }
}
