package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import java.util.List;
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
        if (stored == null || !stored.view().isOpen()) {
            return Decision.Result.ALREADY_CLOSED;
        }
        if (stored.view().attempt() != judged.attempt() || stored.view().contested() != judged.contested()) {
            return Decision.Result.OUTDATED;
        }
        Decisions decisions = new Decisions(session, decision, stored);
        Decision.Result result = decisions.judge(hasReconciler);
        if (result == Decision.Result.APPLIED && remark != null) {
            decisions.write(remark);
        }
        return result;
    }

    private Decision.Result judge(boolean hasReconciler) {
        if (row != null && (row.state() == State.PROCESSING || row.alive())) {
            return Decision.Result.RUNNING;
        }
        boolean inDoubt = stored.reason() == Reason.UNKNOWN;
        boolean hasBytes = stored.view().kept().hasBytes();
        if (stored.reason() == Reason.FAILED && row != null && row.state() == State.UNKNOWN) {
            return Decision.Result.COPY_IN_DOUBT;
        }
        if (decision == Decision.SUCCEEDED || decision == Decision.DISCARD) {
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

    private void settle(State state, Remark remark) {
        boolean speaksForRow = speaksForRow();
        if (speaksForRow) {
            session.inbox().move(requireNonNull(row), state, null);
        } else if (stored.reason() == Reason.HELD && (row == null || row.state() == State.FAILED)) {
            fenceOffEarlierReaders();
        } else if (row == null && owesARow()) {
            Operation neverClaimed = Operation.ofCall(stored.view().key(), stored.fingerprint());
            session.inbox()
                    .insert(List.of(neverClaimed), new Inbox.Terms(stored.view().scope(), state));
        }
        session.cases().close(stored, remark);
        if (speaksForRow) {
            session.cases().closeAll(requireNonNull(row).hash(), remark);
        }
    }

    /**
     * An owner that read the inbox before this record was held may still be about to claim it. A spent attempt makes
     * that claim lose, so that it reads again and finds the case. A copy from elsewhere can run as before.
     */
    private void fenceOffEarlierReaders() {
        Operation held = Operation.ofCall(stored.view().key(), row == null ? stored.fingerprint() : row.fingerprint());
        session.inbox()
                .claim(
                        List.of(new Claim(0, held, row)),
                        new Inbox.Terms(stored.view().scope(), State.FAILED));
    }

    private boolean owesARow() {
        return (stored.reason() == Reason.FAILED || stored.reason() == Reason.UNKNOWN)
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
                && (stored.reason() == Reason.FAILED || stored.reason() == Reason.UNKNOWN)
                && !row.fingerprint().contradicts(stored.fingerprint());
    }
}
