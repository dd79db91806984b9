package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.steps.JournaledRun;
import io.github.kafkadedup.core.internal.store.CaseTable;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.key.Text;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Origin;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens cases, each in one transaction with the state that it explains. */
public record CaseOpener(ScopeContext scope) {
    private static final Logger LOG = LoggerFactory.getLogger(CaseOpener.class);
    private static final String LEASE_RAN_OUT = "The lease ran out: the owner died, froze or lost the database";

    static final String COMMITTED_IN_PART =
            "The work has committed its transaction by itself, as DDL or a procedure with"
                    + " START TRANSACTION does on MySQL, so some of its rows may stand.";

    /** The outcome of a doubt that could not be written. */
    static final Outcome<Object> UNRECORDED = new Outcome.Deferred<>(Outcome.Obstacle.IN_DOUBT);

    Outcome<Object> withoutKey(Operation operation) {
        return park(
                operation, CaseState.forPerson(Reason.NO_KEY), operation.key().label());
    }

    Outcome<Object> conflict(Operation operation, InboxRow row, Conflict why) {
        String first = requireNonNullElse(row.position(), "a call");
        String error = why.differsOnlyInTopic()
                ? "The same record came on another topic: on "
                        + Position.parse(requireNonNull(operation.position())).topic() + ", and first at " + first
                        + ". If a mirror has renamed the topic, set dedup.scopes." + scope.name()
                        + ".across-topics=true, which closes such cases"
                : (row.conflicted() && row.fingerprint().matches(operation.fingerprint())
                                ? "The id header has been used for other content, so it proves no duplicate"
                                : "The key was used for other content")
                        + ": first at " + first;
        return park(entry(operation, 0, null, CaseState.forPerson(Reason.CONFLICT), error), tables -> {
            if (operation.traits().weakId() && !row.conflicted()) {
                tables.inbox().noteConflict(row.hash());
            }
        });
    }

    /** The case stands under the tombstone's subject, where the record that proves it a copy finds it. */
    Outcome<Object> doubtfulTombstone(Operation operation) {
        Key own = operation.key();
        Key subject = new Key(requireNonNull(operation.traits().subject()), own.label(), own.source());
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
        StoredCase stored = operation.isReplay() ? null : caseAt(operation);
        return stored != null ? outcomeOf(stored) : park(operation, CaseState.forPerson(Reason.CONFLICT), error);
    }

    private @Nullable StoredCase caseAt(Operation operation) {
        String position = requireNonNull(operation.position());
        return scope.tables().caseQueries().at(scope.name(), position);
    }

    /** Returns the outcome of a record that has a case already. */
    static Outcome<Object> outcomeOf(StoredCase stored) {
        return stored.state().open()
                ? new Outcome.Parked<>(stored.reason(), null)
                : new Outcome.Duplicate<>(null, false);
    }

    Outcome<Object> hold(Operation operation) {
        Outcome<Object> held = park(
                operation, CaseState.held(scope.retry()), "An earlier record with the same Kafka key has an open case");
        // The case in front may have closed, and looked for the next, before this one had committed.
        scope.tables().turns().wakeIfFirst(requireNonNull(operation.order()));
        return held;
    }

    Outcome<Object> failed(Operation operation, @Nullable InboxRow read, Throwable failure) {
        CaseState state = CaseState.failed(scope.retry());
        if (requireNonNull(scope.source()).isUnreadable(failure)) {
            state = state.untilStartUp(scope.retry());
            scope.unreadableHere().add(requireNonNull(operation.position()));
        } else if (scope.outage().sparesTries()) {
            state = state.afterFailureInOutage(scope.retry());
        }
        Outcome<Object> parked = failed(operation, read, state, Failures.describe(failure));
        LOG.warn("Scope {}: {} has failed with {}", scope.name(), operation.position(), Failures.outline(failure));
        return parked;
    }

    /** Trying it again by itself would keep the service crashing. */
    Outcome<Object> killer(Claim claim, String error) {
        scope.stats().noteLateCase();
        LOG.error("Scope {}: {} waits for a person. {}", scope.name(), claim.operation.position(), error);
        return failed(claim.operation, claim.previous, CaseState.forPerson(Reason.FAILED), error);
    }

    /** Writing the row as well makes this and the success of a copy exclude each other. */
    private Outcome<Object> failed(Operation operation, @Nullable InboxRow read, CaseState state, String error) {
        boolean keyed = operation.key().source() != KeySource.NONE;
        // An unreadable record says nothing about the row that its position may have from a day when it was readable.
        InboxRow row = keyed ? read : null;
        int attempt = row != null ? row.attempt() : keyed ? 1 : 0;
        return park(entry(operation, attempt, null, state, error), tables -> {
            if (row != null) {
                tables.inbox().move(row, InboxTransition.FAIL, error);
            } else if (keyed) {
                tables.inbox().insert(List.of(operation), new InboxTable.Terms(scope.name(), InboxTransition.FAIL));
            }
        });
    }

    /** Some steps of a call have had their effects, and only its caller could have the rest run. */
    public void neverRetried(InboxRow row, String label) {
        Operation call =
                Operation.ofCall(new Key(row.hash(), label, scope.spec().keySource()), row.fingerprint());
        String error =
                "The caller has not tried again: some steps have finished, and the work has then failed. A retry still goes on with the rest";
        CaseTable.Entry entry = entry(call, row.attempt(), null, CaseState.forPerson(Reason.FAILED), error);
        scope.store().inTransaction(withUsualWait -> {
            Tables tables = withUsualWait.waitingAtMost(2);
            tables.inbox().move(row, InboxTransition.FAIL, error);
            StoredCase ofItsDoubt = tables.caseQueries().at(scope.name(), entry.position());
            if (ofItsDoubt == null) {
                tables.cases().open(entry, Original.NONE);
            } else {
                tables.cases().reopen(ofItsDoubt, entry);
            }
        });
        LOG.warn("Scope {}: a call at key {} has stopped half way, and has a case now", scope.name(), row.hash());
    }

    /** Ends an attempt whose lease has run out, if its journal shows that no call was under way. Tells whether it has. */
    public boolean failIfCertain(InboxRow row) {
        boolean certain =
                scope.action().effects() == Effects.STEPS && row.stepped() && doubtfulStep(scope.tables(), row) == null;
        if (certain) {
            scope.tables().waitingAtMost(2).inbox().move(row, InboxTransition.FAIL, LEASE_RAN_OUT);
        }
        return certain;
    }

    private static @Nullable StepEntry doubtfulStep(Tables tables, InboxRow row) {
        return row.stepped()
                ? StepEntry.inDoubt(tables.steps().journal(row.hash())).orElse(null)
                : null;
    }

    /** The work has succeeded, so its case holds nothing back, and nothing runs it again. */
    public void hooksNotEnded(Operation operation, @Nullable Throwable failure) {
        String error = failure == null
                ? "An after-commit hook may not have run: the work has committed, and its process then died or lost the database"
                : "An after-commit hook has failed: the work has committed. " + Failures.describe(failure);
        parkBehindSuccess(
                operation, error, tables -> LostRace.unless(tables.hooks().end(List.of(operation.hash())) == 1));
    }

    /** The first run may have died between its commit and its reply. */
    Outcome<Object> withoutReply(Operation duplicate, Results.Unreadable why) {
        StoredCase stored = duplicate.isReplay() ? null : caseAt(duplicate);
        String error = "The reply cannot be sent again: the work has committed. " + why.getMessage();
        return stored != null ? outcomeOf(stored) : parkBehindSuccess(duplicate, error, tables -> {});
    }

    private Outcome<Object> parkBehindSuccess(Operation operation, String error, Consumer<Tables> also) {
        InboxRow row = scope.tables().inbox().read(operation.hash());
        return park(
                entry(
                        operation.withoutOrder(),
                        row == null ? 0 : row.attempt(),
                        null,
                        CaseState.forPerson(Reason.UNKNOWN),
                        Text.line(error, 1000)),
                also);
    }

    public Outcome<Object> expire(Operation operation, InboxRow row) {
        return doubtOfOthers(
                operation,
                row,
                LEASE_RAN_OUT + (scope.action().effects() == Effects.TRANSACTIONAL ? ". " + COMMITTED_IN_PART : ""));
    }

    /** Ends an attempt in doubt whose own thread does not report back. */
    Outcome<Object> doubtOfOthers(Operation operation, InboxRow row, String error) {
        StepEntry step = doubtfulStep(scope.tables(), row);
        Consumer<Tables> markUnknown = tables -> {
            tables.inbox().move(row, InboxTransition.DOUBT, error);
            // Until that move, a slow owner could end the step that was read and start the next.
            StepEntry now = doubtfulStep(tables, row);
            LostRace.unless(now == null || (step != null && now.number() == step.number()));
        };
        return park(entry(operation, row.attempt(), step, stateForDoubt(operation, step), error), markUnknown);
    }

    private CaseTable.Entry entry(
            Operation operation, int attempt, @Nullable StepEntry step, CaseState state, String error) {
        return new CaseTable.Entry(scope.name(), operation, attempt, step == null ? null : step.name(), state, error);
    }

    /**
     * Ends an attempt that began and did not record its success.
     *
     * @param inStep null unless the work has steps
     * @param stoppedInTime whether it was over before a reconciler could be asked about it
     */
    Outcome<Object> doubt(Claim claim, JournaledRun.@Nullable Doubt inStep, Throwable failure, boolean stoppedInTime) {
        try {
            return Store.retrying(() -> recordDoubt(claim, inStep, failure, stoppedInTime));
        } catch (LostRace | InboxException | SourceAway e) {
            // Unless somebody has ended the attempt, the row stays PROCESSING and its lease will run out.
            logDoubt(claim, Failures.outline(failure) + ". That cannot be recorded yet: " + Failures.outline(e));
            return UNRECORDED;
        }
    }

    private Outcome<Object> recordDoubt(
            Claim claim, JournaledRun.@Nullable Doubt inStep, Throwable failure, boolean stoppedInTime) {
        StepEntry step = inStep == null ? null : inStep.step();
        Operation operation = claim.operation;
        String error = Failures.describe(failure);
        InboxRow row = scope.tables().inbox().read(claim.hash());
        // Also where the row is UNKNOWN already: a request may be in flight right now, so its time to land begins now.
        Consumer<Tables> markUnknown = tables -> {
            tables.inbox().move(requireNonNull(row), InboxTransition.DOUBT, error);
            tables.leases().forgetSignsOfLife(claim);
        };
        switch (DeliveryRules.doubt(claim.attempt, row)) {
            case ALREADY_SUCCEEDED -> {
                return new Outcome.Duplicate<>(claim.result, false);
            }
            case ALREADY_PARKED -> scope.store().inTransaction(markUnknown);
            case PARK ->
                park(entry(operation, claim.attempt, step, stateForDoubt(operation, step), error), markUnknown);
            case CONTEST -> {
                if (inStep != null && !isContradicted(claim, inStep, row)) {
                    return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
                }
                // A reconciler's verdict waits for reconcile-after, but a person's may have come at once.
                if (!stoppedInTime
                        || row == null
                        || scope.tables().caseQueries().hasBeenDecided(claim.hash())) {
                    contest(claim, row, step, error);
                }
            }
        }
        // By its number, since a step's name may be made from the record.
        logDoubt(
                claim,
                inStep == null
                        ? Failures.outline(failure)
                        : "step " + inStep.step().number()
                                + (inStep.called()
                                        ? " failed with " + Failures.outline(failure)
                                        : " may have run in an earlier attempt"));
        return new Outcome.Parked<>(Reason.UNKNOWN, failure);
    }

    /** Work with steps also goes on to its next attempt after "happened", and then nobody has been misled. */
    private boolean isContradicted(Claim claim, JournaledRun.Doubt doubt, @Nullable InboxRow row) {
        return doubt.called()
                && (row == null
                        || row.state() == State.DISCARDED
                        || scope.tables().caseQueries().hasBeenDenied(claim.hash()));
    }

    private void logDoubt(Claim claim, String why) {
        LOG.warn("Scope {}: attempt {} at key {} ended in doubt: {}", scope.name(), claim.attempt, claim.hash(), why);
    }

    private void contest(Claim claim, @Nullable InboxRow row, @Nullable StepEntry step, String error) {
        String note = Text.line(
                "Attempt " + claim.attempt + " went on after it had been ended, so the effect may have happened twice. "
                        + error,
                1000);
        int attempt = row == null ? claim.attempt : row.attempt();
        park(entry(claim.operation, attempt, step, CaseState.contestedDoubt(), note), tables -> {
            // No newer attempt has got anywhere, and now none may begin.
            if (row != null && row.state() == State.FAILED) {
                tables.inbox().move(row, InboxTransition.CONTEST, note);
            }
        });
    }

    private CaseState stateForDoubt(Operation operation, @Nullable StepEntry step) {
        if (!scope.action().canBeAsked() || operation.isCall() || (step != null && step.needsPerson())) {
            return CaseState.forPerson(Reason.UNKNOWN);
        }
        // A replay that ends in doubt again goes on with the same budget, so that the circle ends.
        StoredCase earlier = caseAt(operation);
        boolean goesOn = earlier != null && earlier.view().kept().hasBytes();
        return CaseState.inDoubt(
                earlier != null && goesOn ? earlier.state().asksLeft() : CaseState.MOST_ASKS, scope.reconcileAfter());
    }

    /** A case that was opened without its record gets the bytes from the delivery that comes back with them. */
    void supplyBytes(Operation operation, StoredCase stored) {
        if (stored.view().isOpen() && stored.view().kept() == Original.Kept.NONE) {
            Original original = SourceAway.asking(operation.original());
            if (!original.kept().hasBytes()) {
                return;
            }
            Case view = stored.view();
            CaseState state = stored.reason() == Reason.UNKNOWN
                    ? stateForDoubt(operation, null)
                    : stored.state().lookAgainIn(Duration.ZERO);
            var entry = new CaseTable.Entry(scope.name(), operation, view.attempt(), view.step(), state, view.error());
            scope.store().inTransaction(tables -> {
                tables.cases().keep(stored.id(), original);
                tables.cases().reopen(stored, entry);
            });
        }
    }

    private Outcome<Object> park(Operation neverRun, CaseState state, String error) {
        return park(entry(neverRun, 0, null, state, error), tables -> {});
    }

    /** Opens the case, in one transaction with the change to the inbox that goes with it. */
    private Outcome<Object> park(CaseTable.Entry entry, Consumer<Tables> inbox) {
        Operation operation = entry.operation();
        Original original = SourceAway.asking(operation.original());
        Reason reason = entry.state().reason();
        scope.store().inTransaction(withUsualWait -> {
            Tables tables = withUsualWait.waitingAtMost(2);
            inbox.accept(tables);
            StoredCase existing = tables.caseQueries().at(scope.name(), entry.position());
            if (existing == null) {
                withUsualWait.cases().open(entry, original);
                return;
            }
            // A contest has read the row, and a later attempt has claimed it and ended in doubt since. With the earlier
            // attempt's number, no verdict on the case would reach the row.
            LostRace.unless(!entry.state().contested()
                    || !existing.state().open()
                    || existing.view().attempt() <= entry.attempt());
            // A doubt is never dropped. Anything else yields to whoever has touched the case meanwhile.
            LostRace.unless(reason == Reason.UNKNOWN
                    || (operation.origin() instanceof Origin.Replayed taken && taken.version() == existing.version()));
            tables.cases().reopen(existing, entry);
            if (!existing.view().kept().hasBytes()) {
                withUsualWait.cases().keep(existing.id(), original);
            }
        });
        LOG.atLevel(reason == Reason.HELD ? org.slf4j.event.Level.DEBUG : org.slf4j.event.Level.WARN)
                .log("Scope {}: parked {} as {}, key {}", scope.name(), entry.position(), reason, operation.hash());
        return new Outcome.Parked<>(reason, null);
    }
}
