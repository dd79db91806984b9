package io.github.kafkadedup.core.internal.cases;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Decision.Result;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.DecisionRules;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.Operation;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Writes a person's decision about a case, if the rules allow it. */
public final class DecisionApplier {
    private DecisionApplier() {}

    /** Without an entry for the history, nothing is written. */
    public static Result submit(
            Tables tables,
            Case seen,
            Decision decision,
            byte @Nullable [] stepResult,
            boolean hasReconciler,
            @Nullable HistoryEntry history) {
        StoredCase stored = tables.caseQueries().byId(seen.id());
        if (stored == null) {
            return Result.CLOSED_OTHERWISE;
        }
        // Read after the case, so that a claim made since then fails the case's compare-and-set.
        InboxRow row = tables.inbox().read(stored.replayKey().hash());
        List<StepEntry> journal = stored.view().step() == null
                ? List.of()
                : tables.steps().journal(stored.replayKey().hash());
        DecisionRules rules = new DecisionRules(
                decision,
                stored,
                row,
                journal,
                stepResult,
                () -> tables.caseQueries().history(seen.id()));
        Result result = rules.judge(seen, hasReconciler);
        if (result != Result.APPLIED || history == null) {
            return result;
        }
        switch (decision) {
            case REPLAY, RECONCILE -> tables.cases().move(stored, stored.state().retried(), history);
            case DID_NOT_HAPPEN -> {
                if (rules.speaksForRow()) {
                    tables.inbox()
                            .move(
                                    requireNonNull(row),
                                    InboxTransition.DID_NOT_HAPPEN,
                                    InboxTransition.DID_NOT_HAPPEN.explanation());
                }
                rules.step()
                        .filter(StepEntry::isOpen)
                        .ifPresent(step -> replace(
                                tables,
                                stored,
                                step,
                                step.afterDidNotHappen(tables.suspects()
                                                .read(stored.replayKey().hash())
                                        != null)));
                tables.cases().clearOfDoubt(stored, CaseState.MOST_ASKS, 1, history);
            }
            case SUCCEEDED -> {
                if (rules.isAboutStep()) {
                    finishStep(tables, rules, history);
                } else {
                    settle(tables, rules, InboxTransition.COUNT_AS_DONE, history);
                }
            }
            case DISCARD -> settle(tables, rules, InboxTransition.DISCARD, history);
        }
        tables.cases().countDecision(stored.id());
        return result;
    }

    private static void finishStep(Tables tables, DecisionRules rules, HistoryEntry history) {
        StoredCase stored = rules.stored();
        tables.inbox()
                .move(
                        requireNonNull(rules.row()),
                        InboxTransition.STEP_SETTLED,
                        InboxTransition.STEP_SETTLED.explanation());
        StepEntry step = rules.step().orElse(null);
        if (step == null) {
            String name = requireNonNull(stored.view().step());
            tables.steps()
                    .insert(stored.replayKey().hash(), StepEntry.finishedAfter(rules.journal(), name, rules.result()));
        } else if (step.isOpen()) {
            replace(tables, stored, step, step.finished(rules.result()));
        }
        tables.cases().clearOfDoubt(stored, CaseState.MOST_ASKS, 1, history);
    }

    private static void replace(Tables tables, StoredCase stored, StepEntry read, @Nullable StepEntry next) {
        LostRace.unless(tables.steps().replace(stored.replayKey().hash(), read, next));
    }

    private static void settle(Tables tables, DecisionRules rules, InboxTransition transition, HistoryEntry history) {
        StoredCase stored = rules.stored();
        Key key = stored.replayKey();
        if (rules.speaksForRow()) {
            tables.inbox().move(requireNonNull(rules.row()), transition, null);
        } else if (rules.needsNewRow()) {
            Case view = stored.view();
            Operation settled = Operation.ofCall(key, stored.fingerprint())
                    .with(key, stored.position())
                    .ofTenant(view.tenant());
            // An owner that read the inbox before this record was held may be about to claim it, and now loses.
            tables.inbox()
                    .claim(List.of(new Claim(0, settled, rules.row())), new InboxTable.Terms(view.scope(), transition));
        }
        tables.cases().close(stored, history);
        if (rules.speaksForRow()) {
            tables.cases().closeAll(key.hash(), history);
            tables.steps().delete(List.of(key.hash()));
        }
    }
}
