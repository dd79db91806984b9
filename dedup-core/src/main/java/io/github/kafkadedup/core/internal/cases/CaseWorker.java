package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.engine.SourceAway;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.RecordSource;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Works through a scope's due cases. Taking a case only moves its due time, so a worker that dies costs a delay, and
 * what keeps a slow one from running a case twice is the claim in the inbox.
 */
public final class CaseWorker {
    private static final Logger LOG = LoggerFactory.getLogger(CaseWorker.class);
    private static final int AT_A_TIME = 50;
    private static final Duration AFTER_DEFERRAL = Duration.ofSeconds(1);

    private final ScopeEngine engine;
    private final ScopeContext scope;
    private final RecordSource source;

    public CaseWorker(ScopeEngine engine, RecordSource source) {
        this.engine = engine;
        this.scope = engine.scope();
        this.source = source;
    }

    /** Handles some due cases, and tells whether there were any. */
    public boolean round() {
        if (!source.isReady()) {
            return false;
        }
        List<StoredCase> due = scope.tables().caseQueries().due(scope.name(), AT_A_TIME);
        boolean any = false;
        for (StoredCase stored : due) {
            try {
                if (source.isReady()) {
                    handle(stored);
                    any = true;
                }
            } catch (LostRace e) {
                LOG.debug("Somebody else has changed case {}", stored.id());
            }
        }
        return any;
    }

    private void handle(StoredCase stored) {
        if (!stored.view().isOpen()) {
            scope.store().inTransaction(tables -> tables.cases().leaveOrder(stored));
        } else if (!stored.state().hasWork() || isBehindAnother(stored)) {
            move(stored, stored.state().lookAgainIn(null), null);
        } else {
            move(stored, stored.state().lookAgainIn(scope.lease()), null);
            work(stored.taken());
        }
    }

    private boolean isBehindAnother(StoredCase stored) {
        UUID order = stored.order();
        return order != null
                && scope.tables().caseQueries().inOrder(order, 1).stream()
                        // A copy of the operation at the head of the line has that place too.
                        .anyMatch(oldest -> oldest.id() < stored.id() && !oldest.isOfSameOperation(stored));
    }

    private void work(StoredCase taken) {
        InboxRow doubtful = null;
        if (taken.reason() == Reason.UNKNOWN) {
            UUID key = taken.view().key().hash();
            doubtful = scope.tables().inbox().read(key);
            if (doubtful != null && doubtful.isFinal()) {
                close(taken, "The operation is " + doubtful.state());
                return;
            }
            if (doubtful == null
                    || doubtful.state() != State.UNKNOWN
                    || !scope.action().hasReconciler()) {
                leaveToPerson(taken, "There is no reconciler, or the inbox no longer has the doubtful attempt");
                return;
            }
        }
        Original original = bestBytes(taken);
        if (!original.kept().hasBytes()) {
            leaveToPerson(taken, "The record's bytes are gone");
            return;
        }
        CaseReplay replay = new CaseReplay(engine, taken, original, doubtful);
        Outcome<Object> outcome = source.replay(replay);
        Operation readable = replay.nowReadable();
        if (readable != null && outcome instanceof Outcome.Failed) {
            // The failure has left a row under the real key, which a decision on this case must settle.
            scope.tables().cases().setKey(taken.id(), readable);
        }
        StoredCase now = scope.tables().caseQueries().byId(taken.id());
        // A success, a verdict or a new parking has written the case's next step itself.
        if (now != null && now.view().isOpen() && !now.view().contested() && now.reason() == taken.reason()) {
            followUp(now, outcome, doubtful);
        }
    }

    /** A record that could not be read again when it was parked may be readable by now. */
    private Original bestBytes(StoredCase taken) {
        Original kept = scope.tables().caseQueries().original(taken.id());
        Position position = Position.parseOrNull(taken.view().position());
        if (kept.kept() != Original.Kept.IN_HAND || position == null) {
            return kept;
        }
        try {
            Original read = SourceAway.asking(() -> source.read(position));
            boolean sameTopic = read.kept().hasBytes()
                    && engine.comparison().remadeAt(position)
                            <= taken.view().opened().toEpochMilli();
            return sameTopic ? read : kept;
        } catch (SourceAway stillAway) {
            return kept;
        }
    }

    private void followUp(StoredCase stored, Outcome<Object> outcome, @Nullable InboxRow doubtful) {
        if (outcome instanceof Outcome.Failed<Object> failed) {
            if (doubtful != null) {
                askAgainLater(stored, failed.cause());
            } else {
                tryAgainLater(stored, failed.cause());
            }
        } else if (outcome instanceof Outcome.Deferred) {
            Duration untilLanded =
                    doubtful == null ? Duration.ZERO : scope.reconcileAfter().minus(doubtful.age());
            move(stored, stored.state().lookAgainIn(Collections.max(List.of(untilLanded, AFTER_DEFERRAL))), null);
        } else if (outcome instanceof Outcome.Duplicate) {
            close(stored, "A copy has settled the operation");
        } else if (doubtful == null
                && outcome instanceof Outcome.Parked<Object> parked
                && parked.reason() == Reason.UNKNOWN) {
            leaveToPerson(stored, "A copy is in doubt, and settling its case settles this one");
        }
    }

    private void askAgainLater(StoredCase stored, Throwable cause) {
        Duration firstWait =
                Collections.max(List.of(scope.reconcileAfter(), scope.retry().backOff()));
        move(
                stored,
                stored.state().afterCannotTell(firstWait),
                new HistoryEntry(HistoryEntry.RECONCILER, "cannot tell", Failures.describe(cause)));
    }

    private void tryAgainLater(StoredCase stored, Throwable cause) {
        CaseState next = stored.state().afterFailure(scope.retry());
        String error = Failures.describe(cause);
        if (next.hasWork()) {
            move(stored, next, HistoryEntry.byEngine("failed", error));
            return;
        }
        LOG.warn(
                "Scope {}: case {} failed again and waits for a person: {}",
                scope.name(),
                stored.id(),
                Failures.outline(cause));
        scope.store().inTransaction(tables -> {
            InboxRow row = tables.inbox().read(stored.replayKey().hash());
            tables.cases().giveUp(stored, row == null ? stored.view().attempt() : row.attempt(), error);
        });
    }

    private void leaveToPerson(StoredCase stored, String why) {
        if (stored.reason() == Reason.HELD) {
            scope.store()
                    .inTransaction(tables ->
                            tables.cases().giveUp(stored, stored.view().attempt(), why));
        } else {
            move(stored, stored.state().leftToPerson(), HistoryEntry.byEngine("waits for a person", why));
        }
    }

    private void close(StoredCase stored, String why) {
        scope.store().inTransaction(tables -> tables.cases().close(stored, HistoryEntry.byEngine("closed", why)));
    }

    private void move(StoredCase stored, CaseState next, @Nullable HistoryEntry history) {
        scope.store().inTransaction(tables -> tables.waitingAtMost(2).cases().move(stored, next, history));
    }
}
