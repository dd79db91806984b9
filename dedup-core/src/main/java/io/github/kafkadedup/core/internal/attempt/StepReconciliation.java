package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.steps.AskingRun;
import io.github.kafkadedup.core.internal.steps.AskingRun.Answer;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import java.util.List;
import java.util.function.Consumer;

/** Settles a doubtful step by running its work up to it, and lets the work go on. */
public record StepReconciliation(
        String scope, Store store, SendingTransaction transaction, Results results, Reconciliation reconciliation) {
    /** Returns what {@link Reconciliation#ask} does. */
    Outcome<Object> ask(Operation operation, InboxRow row, Work work, int index) {

        if (!row.stepped()) {
            return new Outcome.Failed<>(new NeedsPerson("The doubtful attempt is from before the work had steps"));
        }
        // Whatever the answer, the work would run again beside its owner.
        if (row.alive()) {
            return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
        }
        List<StepEntry> journal = store.tables().steps().journal(row.hash());
        StepEntry doubtful = StepEntry.started(journal).orElse(null);
        if (doubtful == null) {
            // A person has asked for this, perhaps after a deploy. The next run finds out whether it has helped.
            return operation.isCall() && StepEntry.inDoubt(journal).isPresent()
                    ? new Outcome.Failed<>(new NeedsPerson("A step waits for a person"))
                    : goOn(row, journal);
        }
        Answer answer;
        try {
            answer = runUpTo(new AskingRun(results, row.hash(), journal, doubtful), operation, row, work, index);
        } catch (Throwable failure) {
            return reconciliation.failed(operation, row, failure);
        }
        String note = "attempt " + row.attempt() + ", step " + doubtful.name();
        StepEntry settled = answer instanceof Answer.Happened happened ? happened.finished() : null;
        Consumer<Tables> write = tables -> LostRace.unless(tables.steps().replace(row.hash(), doubtful, settled));
        if (answer instanceof Answer.DidNotHappen) {
            return reconciliation.didNotHappen(row, note, write);
        }
        HistoryEntry history = settled != null
                ? new HistoryEntry(HistoryEntry.RECONCILER, "happened", note)
                : HistoryEntry.byEngine("runs again", note + " is repeatable");
        return reconciliation.clear(row, InboxTransition.STEP_SETTLED, history, settled == null, write);
    }

    private Answer runUpTo(AskingRun run, Operation operation, InboxRow row, Work work, int index) throws Throwable {
        List<RunningAttempt> attempt = List.of(new RunningAttempt(operation, row.attempt(), () -> true, run));
        Throwable thrown = null;
        try {
            transaction.runAndRollBack(operation.tenant(), open -> {
                try (TimeLimit.Held held = TimeLimit.hold(open::abort)) {
                    run.beginIn(open);
                    RunningAttempt.during(scope, attempt, () -> work.run(List.of(index)));
                    return true;
                }
            });
        } catch (Throwable failure) {
            thrown = failure;
        }
        return run.answer(thrown);
    }

    private Outcome<Object> goOn(InboxRow row, List<StepEntry> journal) {
        HistoryEntry history =
                HistoryEntry.byEngine("runs again", "No step of attempt " + row.attempt() + " is under way");
        return reconciliation.clear(
                row,
                InboxTransition.STEP_SETTLED,
                history,
                false,
                tables -> journal.stream()
                        .filter(entry -> entry.isOpen() && entry.stage() != StepEntry.Stage.STARTED)
                        .forEach(stopped ->
                                LostRace.unless(tables.steps().replace(row.hash(), stopped, stopped.withoutStop()))));
    }

    /** The lease may have run out during a step that its owner has since ended. Returns false if this must be tried again. */
    boolean clearIfSettled(Claim claim) {
        InboxRow row = store.tables().inbox().read(claim.hash());
        if (row == null || row.attempt() != claim.attempt() || row.state() != State.UNKNOWN) {
            return true;
        }
        List<StepEntry> journal = store.tables().steps().journal(claim.hash());
        return StepEntry.inDoubt(journal).isPresent() || !(goOn(row, journal) instanceof Outcome.Deferred);
    }
}
