package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Decision.Result;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.key.KeySource;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Whether a person's decision fits a case as it stands now, and what it means for the key's row. It has no effects.
 *
 * @param row the row of the key under which the case's record would run
 * @param journal that key's steps, if the case is about one
 * @param result the JSON that the person gives as that step's result
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record DecisionRules(
        Decision decision,
        StoredCase stored,
        @Nullable InboxRow row,
        List<StepEntry> journal,
        byte @Nullable [] result,
        Supplier<List<Case.Event>> history) {

    /** Takes the case as the person saw it. */
    public Result judge(Case seen, boolean hasReconciler) {
        Case now = stored.view();
        if (!now.isOpen()) {
            return isHowItClosed() ? Result.ALREADY_CLOSED : Result.CLOSED_OTHERWISE;
        }
        if (now.attempt() != seen.attempt()
                || !now.position().equals(seen.position())
                || now.contested() != seen.contested()) {
            return Result.OUTDATED;
        }
        boolean comesSecond = now.decisions() != seen.decisions();
        if (comesSecond && stored.state().isPending() && isTheLastDecision()) {
            return Result.ALREADY_PENDING;
        }
        // Having the worker look again overrules nobody, unless the record would now run beside its key.
        boolean onlyAsks = (decision == Decision.REPLAY || decision == Decision.RECONCILE) && stored.standsForItsKey();
        if (!onlyAsks && (comesSecond || now.reason() != seen.reason())) {
            return comesSecond ? Result.DECIDED_MEANWHILE : Result.OUTDATED;
        }
        return judge(hasReconciler);
    }

    private Result judge(boolean hasReconciler) {
        if (row != null && (row.state() == State.PROCESSING || row.alive())) {
            return Result.RUNNING;
        }
        boolean settles = decision == Decision.SUCCEEDED || decision == Decision.DISCARD;
        boolean needsItsRow = stored.reason() == Reason.FAILED || (settles && stored.reason() == Reason.HELD);
        if (needsItsRow && row != null && row.state() == State.UNKNOWN) {
            return Result.COPY_IN_DOUBT;
        }
        // Its step has just been settled. The same word again must not skip the rest of the work.
        if (decision == Decision.SUCCEEDED
                && stored.reason() == Reason.FAILED
                && stored.state().isPending()
                && row != null
                && row.hasJournal()) {
            return Result.ALREADY_PENDING;
        }
        Optional<StepEntry> step = step();
        // A contested step's work may have succeeded meanwhile. Its result is then true, though no longer needed.
        if (result != null && !(namesStep() && step.map(StepEntry::takesResult).orElse(true))) {
            return Result.TAKES_NO_RESULT;
        }
        if (settles) {
            boolean lacksResult = decision == Decision.SUCCEEDED
                    && result == null
                    && step.filter(StepEntry::lacksResult).isPresent();
            return lacksResult ? Result.NEEDS_RESULT : Result.APPLIED;
        }
        if (stored.reason() == Reason.UNKNOWN
                && !stored.state().contested()
                && row != null
                && row.state() == State.SUCCEEDED) {
            return Result.HAS_COMMITTED;
        }
        boolean hasBytes = stored.view().kept().hasBytes();
        if (stored.reason() == Reason.UNKNOWN) {
            boolean canAsk = hasReconciler && hasBytes && !stored.state().contested();
            return decision == Decision.DID_NOT_HAPPEN || canAsk ? Result.APPLIED : Result.NEEDS_VERDICT;
        }
        if (stored.reason() == Reason.HELD) {
            return Result.WAITS_ITS_TURN;
        }
        if (stored.state().isPending()) {
            return Result.ALREADY_PENDING;
        }
        if (decision != Decision.REPLAY) {
            return Result.NOT_IN_DOUBT;
        }
        return hasBytes ? Result.APPLIED : Result.NO_BYTES;
    }

    /** Tells whether a verdict settles one step, and not the whole work. */
    public boolean isAboutStep() {
        return namesStep() && speaksForRow();
    }

    private boolean namesStep() {
        return stored.view().step() != null && stored.reason() == Reason.UNKNOWN;
    }

    /** Returns that step's entry. It has none if it went on after it had been declared not to have happened. */
    public Optional<StepEntry> step() {
        return journal.stream()
                .filter(entry ->
                        isAboutStep() && entry.name().equals(stored.view().step()))
                .findFirst();
    }

    /** Returns the last thing that a person decided. */
    public static Optional<Case.Event> lastDecision(List<Case.Event> events) {
        return events.stream()
                .filter(event -> HistoryEntry.isPerson(event.actor()))
                .reduce((earlier, later) -> later);
    }

    private boolean isTheLastDecision() {
        return lastDecision(history.get()).filter(this::saysTheSame).isPresent();
    }

    private boolean saysTheSame(Case.Event event) {
        return event.action().equals(HistoryEntry.actionOf(decision));
    }

    private boolean isHowItClosed() {
        List<Case.Event> events = history.get();
        Case.Event closing = events.get(events.size() - 1);
        if (HistoryEntry.isPerson(closing.actor())) {
            return saysTheSame(closing);
        }
        boolean succeeded =
                row != null ? row.state() == State.SUCCEEDED : closing.action().matches("succeeded|happened");
        return switch (decision) {
            case DISCARD -> row != null && row.state() == State.DISCARDED;
            case SUCCEEDED, REPLAY, RECONCILE -> succeeded;
            case DID_NOT_HAPPEN ->
                !closing.action().equals("happened") && events.stream().anyMatch(this::saysTheSame);
        };
    }

    /** A case decides nothing about a row that has since gone to other content, or to another attempt's doubt. */
    public boolean speaksForRow() {
        if (row == null) {
            return false;
        }
        if (row.state() == State.UNKNOWN) {
            return stored.reason() == Reason.UNKNOWN
                    && row.attempt() == stored.view().attempt();
        }
        return row.state() == State.FAILED
                && (row.isAt(stored.position()) || row.fingerprint().hasSameDigest(stored.fingerprint()));
    }

    /** Tells whether settling the case must write a row of its own, so that a copy which arrives later is skipped. */
    public boolean needsNewRow() {
        if (stored.reason() == Reason.HELD) {
            return row == null || row.state() == State.FAILED;
        }
        return row == null && stored.standsForItsKey() && stored.view().key().source() != KeySource.NONE;
    }
}
