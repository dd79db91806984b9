package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Judges whether a decision fits a case as it stands now, and writes it. */
final class Decisions {
    private final Session session;
    private final Decision decision;
    private final StoredCase stored;
    private final @Nullable Row row;

    private Decisions(Session session, Decision decision, StoredCase stored) {
        this.session = session;
        this.decision = decision;
        this.stored = stored;
        // Read after the case, so that a claim made since then fails the case's compare-and-set.
        this.row = session.inbox().read(stored.view().replayKey().hash());
    }

    /** Without a remark, nothing is written. */
    static Decision.Result submit(
            Session session, Case judged, Decision decision, boolean hasReconciler, @Nullable Remark remark) {
        StoredCase stored = session.caseQueries().byId(judged.id());
        if (stored == null) {
            return Decision.Result.CLOSED_OTHERWISE;
        }
        Decisions decisions = new Decisions(session, decision, stored);
        if (!stored.view().isOpen()) {
            return decisions.isHowItClosed() ? Decision.Result.ALREADY_CLOSED : Decision.Result.CLOSED_OTHERWISE;
        }
        if (stored.view().attempt() != judged.attempt() || stored.view().contested() != judged.contested()) {
            return Decision.Result.OUTDATED;
        }
        // Having the worker look again overrules nobody, unless the record would now run beside its key.
        boolean onlyAsks = (decision == Decision.REPLAY || decision == Decision.RECONCILE)
                && stored.reason().standsForItsKey();
        if (stored.view().decisions() != judged.decisions()) {
            if (stored.hasWork() && decisions.isTheLastDecision()) {
                return Decision.Result.ALREADY_PENDING;
            }
            if (!onlyAsks) {
                return Decision.Result.DECIDED_MEANWHILE;
            }
        }
        Decision.Result result = onlyAsks || stored.reason() == judged.reason()
                ? decisions.judge(hasReconciler)
                : Decision.Result.OUTDATED;
        if (result == Decision.Result.APPLIED && remark != null) {
            decisions.write(remark);
            session.cases().countDecision(stored.id());
        }
        return result;
    }

    /** Returns the last thing that a person decided. */
    static Optional<Case.Event> lastDecision(List<Case.Event> history) {
        return history.stream()
                .filter(event ->
                        !event.actor().equals(Remark.ENGINE) && !event.actor().equals(Remark.RECONCILER))
                .reduce((earlier, later) -> later);
    }

    private boolean isTheLastDecision() {
        return lastDecision(session.caseQueries().history(stored.id()))
                .filter(event -> event.action().equals(decision.action()))
                .isPresent();
    }

    private boolean isHowItClosed() {
        List<Case.Event> history = session.caseQueries().history(stored.id());
        Case.Event closing = history.get(history.size() - 1);
        boolean byPerson = lastDecision(List.of(closing)).isPresent();
        boolean succeeded =
                row != null ? row.state() == State.SUCCEEDED : closing.action().matches("succeeded|happened");
        return switch (decision) {
            case DISCARD -> byPerson ? isTheLastDecision() : row != null && row.state() == State.DISCARDED;
            case SUCCEEDED -> byPerson ? isTheLastDecision() : succeeded;
            case REPLAY, RECONCILE -> !byPerson && succeeded;
            case DID_NOT_HAPPEN ->
                !closing.action().equals("happened")
                        && (isTheLastDecision()
                                || (!byPerson
                                        && history.stream()
                                                .anyMatch(
                                                        event -> event.action().equals(decision.action()))));
        };
    }

    private Decision.Result judge(boolean hasReconciler) {
        if (row != null && (row.state() == State.PROCESSING || row.alive())) {
            return Decision.Result.RUNNING;
        }
        boolean inDoubt = stored.reason() == Reason.UNKNOWN;
        boolean hasBytes = stored.view().kept().hasBytes();
        boolean settles = decision == Decision.SUCCEEDED || decision == Decision.DISCARD;
        boolean needsItsRow = stored.reason() == Reason.FAILED || (settles && stored.reason() == Reason.HELD);
        if (needsItsRow && row != null && row.state() == State.UNKNOWN) {
            return Decision.Result.COPY_IN_DOUBT;
        }
        if (settles) {
            return Decision.Result.APPLIED;
        }
        if (inDoubt) {
            boolean canAsk = hasReconciler && hasBytes && !stored.view().contested();
            return decision == Decision.DID_NOT_HAPPEN || canAsk
                    ? Decision.Result.APPLIED
                    : Decision.Result.NEEDS_VERDICT;
        }
        if (stored.reason() == Reason.HELD) {
            return Decision.Result.WAITS_ITS_TURN;
        }
        if (stored.hasWork()) {
            return Decision.Result.ALREADY_PENDING;
        }
        if (decision != Decision.REPLAY) {
            return Decision.Result.NOT_IN_DOUBT;
        }
        return hasBytes ? Decision.Result.APPLIED : Decision.Result.NO_BYTES;
    }

    private void write(Remark remark) {
        CaseTable cases = session.cases();
        switch (decision) {
            case REPLAY, RECONCILE -> {
                cases.plan(stored, new Plan(stored.reason(), StoredCase.MOST_ASKS, 1, Duration.ZERO));
                cases.note(stored.id(), remark);
            }
            case DID_NOT_HAPPEN -> {
                if (speaksForRow()) {
                    session.inbox().move(requireNonNull(row), State.FAILED, "It did not happen");
                }
                cases.clearOfDoubt(stored, StoredCase.MOST_ASKS, 1, remark);
            }
            case SUCCEEDED, DISCARD ->
                settle(decision == Decision.SUCCEEDED ? State.SUCCEEDED : State.DISCARDED, remark);
        }
    }

    /** The key gets the state too, so that a copy which arrives later is skipped. */
    private void settle(State state, Remark remark) {
        boolean speaksForRow = speaksForRow();
        if (speaksForRow) {
            session.inbox().move(requireNonNull(row), state, null);
        } else if (owesARow()) {
            Case view = stored.view();
            Operation settled = Operation.ofCall(view.replayKey(), stored.fingerprint())
                    .with(view.replayKey(), view.isCall() ? null : view.position());
            // An owner that read the inbox before this record was held may be about to claim it, and now loses.
            session.inbox().claim(List.of(new Claim(0, settled, row)), new Inbox.Terms(view.scope(), state));
        }
        session.cases().close(stored, remark);
        if (speaksForRow) {
            session.cases().closeAll(requireNonNull(row).hash(), remark);
        }
    }

    private boolean owesARow() {
        if (stored.reason() == Reason.HELD) {
            return row == null || row.state() == State.FAILED;
        }
        return row == null
                && stored.reason().standsForItsKey()
                && stored.view().key().source() != KeySource.NONE;
    }

    /** A case decides nothing about a row that has since gone to other content, or to another attempt's doubt. */
    private boolean speaksForRow() {
        if (row == null) {
            return false;
        }
        if (row.state() == State.UNKNOWN) {
            return stored.reason() == Reason.UNKNOWN
                    && row.attempt() == stored.view().attempt();
        }
        return row.state() == State.FAILED
                && (row.isAt(stored.view().position()) || row.fingerprint().hasSameDigest(stored.fingerprint()));
    }
}
