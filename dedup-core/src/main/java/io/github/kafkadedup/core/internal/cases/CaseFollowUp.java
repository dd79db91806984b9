package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.recovery.OutageTracker.Failure;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.RecordSource;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** Writes a case's next step after the worker has run its record, or asked about it. */
record CaseFollowUp(ScopeContext scope, RecordSource source) {
    private static final Logger LOG = LoggerFactory.getLogger(CaseFollowUp.class);
    private static final Duration AFTER_DEFERRAL = Duration.ofSeconds(1);

    /**
     * A statement that the driver has given up on goes on in the server, and keeps the case locked. If the failure went
     * unrecorded for that, the record would run again and again without spending a try.
     */
    void after(StoredCase taken, Outcome<Object> outcome, @Nullable InboxRow doubtful, boolean beganInOutage) {
        if (outcome instanceof Outcome.Failed<Object> failed && !(failed.cause() instanceof NeedsPerson)) {
            note(taken, failed.cause());
        }
        for (long end = System.nanoTime() + scope.lease().multipliedBy(10).toNanos(); ; ) {
            try {
                write(taken, outcome, doubtful, beganInOutage || scope.outage().sparesTries());
                return;
            } catch (LostRace | InboxException e) {
                if (!Trouble.of(e).isBusy() || System.nanoTime() - end > 0) {
                    throw e;
                }
            }
        }
    }

    private void note(StoredCase taken, Throwable cause) {
        UUID key = taken.view().key().hash();
        if (source.isUnreadable(cause)) {
            scope.unreadableHere().add(taken.view().position());
        } else if (taken.reason() == Reason.UNKNOWN) {
            scope.outage().failed(key, Failure.NO_VERDICT, cause);
        } else {
            boolean first = taken.reason() == Reason.HELD && hasFailedOnce(taken);
            scope.outage().failed(key, first ? Failure.OF_A_CASE : Failure.REPEATED, cause);
        }
    }

    /** By the inbox, since the end of an outage makes a case forget its failures. */
    private boolean hasFailedOnce(StoredCase held) {
        InboxRow row = scope.tables().inbox().read(held.view().key().hash());
        return row != null && row.attempt() == 1;
    }

    private void write(StoredCase taken, Outcome<Object> outcome, @Nullable InboxRow doubtful, boolean inOutage) {
        StoredCase now = scope.tables().caseQueries().byId(taken.id());
        // A success, a verdict or a new parking has written the case's next step itself.
        if (now == null || !now.state().hasWork() || now.reason() != taken.reason()) {
            return;
        }
        // The old value failed before its claim, and a person corrected it meanwhile. That is no failure of the new
        // one.
        if (now.view().kept() == Original.Kept.CORRECTED
                && now.view().decisions() != taken.view().decisions()) {
            return;
        }
        boolean wasAsk = now.reason() == Reason.UNKNOWN;
        if (outcome instanceof Outcome.Failed<Object> failed) {
            if (failed.cause() instanceof NeedsPerson why) {
                leaveToPerson(now, String.valueOf(why.getMessage()));
            } else if (wasAsk) {
                askAgainLater(now, failed.cause(), inOutage);
            } else {
                tryAgainLater(now, failed.cause(), inOutage);
            }
        } else if (!wasAsk && outcome.equals(new Outcome.Deferred<>(Outcome.Obstacle.BUSY))) {
            // No copy is woken: it would meet the same obstacle, or is itself the run that is in the way.
            reschedule(now, now.state().blocked(AFTER_DEFERRAL));
        } else if (outcome instanceof Outcome.Deferred) {
            Duration untilLanded = doubtful == null
                    ? Duration.ZERO
                    : doubtful.alive() ? scope.lease() : scope.reconcileAfter().minus(doubtful.age());
            lookAgainIn(now, Collections.max(List.of(untilLanded, AFTER_DEFERRAL)));
        } else if (outcome instanceof Outcome.Duplicate) {
            close(now, "A copy has settled the operation");
        } else if (!wasAsk && outcome instanceof Outcome.Parked<Object> parked && parked.reason() == Reason.UNKNOWN) {
            leaveToPerson(now, "A copy is in doubt, and settling its case settles this one");
        }
    }

    private void askAgainLater(StoredCase stored, Throwable cause, boolean inOutage) {
        Duration firstWait =
                Collections.max(List.of(scope.reconcileAfter(), scope.retry().backOff()));
        if (inOutage) {
            lookAgainIn(stored, AFTER_DEFERRAL);
        } else {
            move(
                    stored,
                    stored.state().afterCannotTell(firstWait),
                    new HistoryEntry(HistoryEntry.RECONCILER, "cannot tell", Failures.describe(cause)));
        }
    }

    private void tryAgainLater(StoredCase stored, Throwable cause, boolean inOutage) {
        CaseState state = stored.state();
        CaseState next = source.isUnreadable(cause)
                ? state.untilStartUp(scope.retry())
                : inOutage ? state.afterFailureInOutage(scope.retry()) : state.afterFailure(scope.retry());
        if (inOutage && next.hasWork()) {
            move(stored, next, null);
            return;
        }
        String error = Failures.describe(cause);
        boolean isNews = (state.tries().timeLeft() == null) != (next.tries().timeLeft() == null)
                || (!next.hasWork() && next.tries().timeLeft() == null);
        if (isNews) {
            parkAsFailed(stored, next, error);
        } else {
            noteSetback(stored, tables -> tables.cases().noteFailure(stored, next, error));
        }
        LOG.atLevel(isNews ? Level.WARN : Level.INFO)
                .log(
                        "Scope {}: case {} at {}{} has failed again, and {}: {}",
                        scope.name(),
                        stored.id(),
                        stored.view().position(),
                        ReplayLog.trace(),
                        next.hasWork() ? "will be tried again" : "waits for a person",
                        Failures.outline(cause));
    }

    private void parkAsFailed(StoredCase stored, CaseState next, String error) {
        noteSetback(stored, tables -> {
            InboxRow row = tables.inbox().read(stored.replayKey().hash());
            tables.cases()
                    .parkAsFailed(stored, next, row == null ? stored.view().attempt() : row.attempt(), error);
        });
    }

    void leaveToPerson(StoredCase stored, String why) {
        if (stored.reason() == Reason.HELD) {
            parkAsFailed(stored, stored.state().leftToPerson(), why);
        } else {
            move(stored, stored.state().leftToPerson(), HistoryEntry.byEngine("waits for a person", why));
        }
        LOG.warn(
                "Scope {}: case {} at {}{} waits for a person. {}",
                scope.name(),
                stored.id(),
                stored.view().position(),
                ReplayLog.trace(),
                why);
    }

    void close(StoredCase stored, String why) {
        scope.store().inTransaction(tables -> tables.cases().close(stored, HistoryEntry.byEngine("closed", why)));
    }

    void lookAgainIn(StoredCase stored, @Nullable Duration delay) {
        reschedule(stored, stored.state().lookAgainIn(delay));
    }

    private void reschedule(StoredCase stored, CaseState next) {
        scope.tables().waitingAtMost(2).cases().move(stored, next, null);
    }

    private void move(StoredCase stored, CaseState next, @Nullable HistoryEntry history) {
        noteSetback(stored, tables -> tables.cases().move(stored, next, history));
    }

    private void noteSetback(StoredCase stored, Consumer<Tables> change) {
        scope.store().inTransaction(withUsualWait -> {
            Tables tables = withUsualWait.waitingAtMost(2);
            change.accept(tables);
            if (stored.reason() == Reason.HELD) {
                tables.turns().wakeCopy(stored);
            }
        });
    }
}
