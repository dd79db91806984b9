package io.github.kafkadedup.core.internal.parking;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.steps.JournaledRun;
import io.github.kafkadedup.core.internal.steps.MayHaveRun;
import io.github.kafkadedup.core.internal.store.CaseTable;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.SuspectTable;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Ends attempts whose outcome nobody knows, each with its case. */
public record Doubts(ScopeSettings scope, Store store, CaseOpener opener) {
    private static final Logger LOG = LoggerFactory.getLogger(Doubts.class);
    private static final String LEASE_RAN_OUT = "The lease ran out: the owner died, froze or lost the database";

    public static final String COMMITTED_IN_PART =
            "The work has committed its transaction by itself, as DDL or a procedure with"
                    + " START TRANSACTION does on MySQL, so some of its rows may stand.";

    /** The outcome of a doubt that could not be written. */
    public static final Outcome<Object> UNRECORDED = new Outcome.Deferred<>(Outcome.Obstacle.IN_DOUBT);

    /** Ends an attempt whose lease has run out, if its journal shows that no call was under way. Tells whether it has. */
    public boolean failIfCertain(InboxRow row) {
        boolean certain =
                scope.effects() == Effects.STEPS && row.stepped() && doubtfulStep(store.tables(), row) == null;
        if (certain) {
            store.tables().waitingAtMost(2).inbox().move(row, InboxTransition.FAIL, LEASE_RAN_OUT);
        }
        return certain;
    }

    private static @Nullable StepEntry doubtfulStep(Tables tables, InboxRow row) {
        return row.stepped()
                ? StepEntry.inDoubt(tables.steps().journal(row.hash())).orElse(null)
                : null;
    }

    public Outcome<Object> expire(Operation operation, InboxRow row) {
        return doubtOfOthers(
                operation,
                row,
                LEASE_RAN_OUT + (scope.effects() == Effects.TRANSACTIONAL ? ". " + COMMITTED_IN_PART : ""));
    }

    /** Ends an attempt in doubt whose own thread does not report back. */
    public Outcome<Object> doubtOfOthers(Operation operation, InboxRow row, String error) {
        StepEntry step = doubtfulStep(store.tables(), row);
        Consumer<Tables> setUnknown = tables -> {
            tables.inbox().move(row, InboxTransition.DOUBT, error);
            // Until that move, a slow owner could end the step that was read and start the next.
            StepEntry now = doubtfulStep(tables, row);
            LostRace.unless(now == null || (step != null && now.number() == step.number()));
        };
        return opener.park(
                opener.entry(operation, row.attempt(), step, stateForDoubt(operation, step), error), setUnknown);
    }

    /**
     * Ends an attempt that began and did not record its success.
     *
     * @param inStep null unless the work has steps
     * @param stoppedInTime whether it was over before a reconciler could be asked about it
     */
    public Outcome<Object> doubt(
            Claim claim, JournaledRun.@Nullable Doubt inStep, Throwable failure, boolean stoppedInTime) {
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
        Operation operation = claim.operation();
        String error = Failures.describe(failure);
        InboxRow row = store.tables().inbox().read(claim.hash());
        // Also where the row is UNKNOWN already: a request may be in flight right now, so its time to land begins now.
        Consumer<Tables> setUnknown = tables -> {
            tables.inbox().move(requireNonNull(row), InboxTransition.DOUBT, error);
            tables.leases().forgetSignsOfLife(claim);
        };
        switch (DeliveryRules.doubt(claim.attempt(), row)) {
            case ALREADY_SUCCEEDED -> {
                return new Outcome.Duplicate<>(claim.result(), false);
            }
            case ALREADY_PARKED -> store.inTransaction(setUnknown);
            case PARK ->
                opener.park(
                        opener.entry(operation, claim.attempt(), step, stateForDoubt(operation, step), error),
                        setUnknown);
            case CONTEST -> {
                if (isLostWithItsDatabase(claim, row)) {
                    return new Outcome.Deferred<>(Outcome.Obstacle.DATABASE_AWAY);
                }
                if (inStep != null && !isContradicted(claim, inStep, row)) {
                    return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
                }
                // A reconciler's verdict waits for reconcile-after, but a person's may have come at once.
                if (!stoppedInTime
                        || row == null
                        || store.tables().caseQueries().hasBeenDecided(claim.hash())) {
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

    /**
     * Nobody has ended such an attempt. Its claim is a witness, so the loss is noticed, and the record is asked about in its turn.
     * A case now would stand in front of the lost records of its Kafka key.
     */
    private boolean isLostWithItsDatabase(Claim claim, @Nullable InboxRow row) {
        Position position = claim.operation().position();
        return (row == null || row.attempt() < claim.attempt())
                && position != null
                && scope.recordSource().offsets().group(position.topic()) != null
                && store.tables().timelines().read(scope.name()).purgedBefore() <= claim.lookMillis();
    }

    /** Opens the doubt about an attempt that the database may have lost, in the place of this claim. */
    public Outcome<Object> ofLostWork(Claim claim, MayHaveRun why, SuspectTable.Suspect suspect) {
        Operation operation = claim.operation();
        opener.park(
                opener.entry(operation, claim.attempt(), null, stateForDoubt(operation, null), Failures.describe(why)),
                tables -> {
                    tables.inbox().claim(List.of(claim), new InboxTable.Terms(scope.name(), InboxTransition.LOST));
                    tables.suspects().write(claim.hash(), suspect);
                });
        return new Outcome.Parked<>(Reason.UNKNOWN, why);
    }

    /** Work with steps also goes on to its next attempt after "happened", and then nobody has been misled. */
    private boolean isContradicted(Claim claim, JournaledRun.Doubt doubt, @Nullable InboxRow row) {
        return doubt.called()
                && (row == null
                        || row.state() == State.DISCARDED
                        || store.tables().caseQueries().hasBeenDenied(claim.hash()));
    }

    private void logDoubt(Claim claim, String why) {
        LOG.warn("Scope {}: attempt {} at key {} ended in doubt: {}", scope.name(), claim.attempt(), claim.hash(), why);
    }

    private void contest(Claim claim, @Nullable InboxRow row, @Nullable StepEntry step, String error) {
        String note = Text.line(
                "Attempt " + claim.attempt()
                        + " went on after it had been ended, so the effect may have happened twice. " + error,
                1000);
        int attempt = row == null ? claim.attempt() : row.attempt();
        opener.park(opener.entry(claim.operation(), attempt, step, CaseState.contestedDoubt(), note), tables -> {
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
        StoredCase earlier = opener.caseAt(operation);
        boolean goesOn = earlier != null && earlier.view().kept().hasBytes();
        return CaseState.inDoubt(
                earlier != null && goesOn ? earlier.state().asksLeft() : CaseState.MOST_ASKS, scope.reconcileAfter());
    }

    /** A case that was opened without its record gets the bytes from the delivery that comes back with them. */
    public void supplyBytes(Operation operation, StoredCase stored) {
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
            store.inTransaction(tables -> {
                tables.cases().keep(stored.id(), original);
                tables.cases().reopen(stored, entry);
            });
        }
    }
}
