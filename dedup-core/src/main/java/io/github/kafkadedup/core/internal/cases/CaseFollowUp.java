package io.github.kafkadedup.core.internal.cases;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.local.OutageTracker.Failure;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.UnreadableHere;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.FollowUpRules;
import io.github.kafkadedup.core.internal.rules.FollowUpRules.FollowUp;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** Writes what the {@link FollowUpRules} say of a case after the worker has run its record, or asked about it. */
public record CaseFollowUp(ScopeSettings scope, Store store, Outages outages, UnreadableHere unreadableHere) {
    private static final Logger LOG = LoggerFactory.getLogger(CaseFollowUp.class);

    /**
     * A statement that the driver has given up on goes on in the server, and keeps the case locked. If the failure went
     * unrecorded for that, the record would run again and again without spending a try.
     */
    void after(StoredCase taken, Outcome<Object> outcome, @Nullable InboxRow doubtful, boolean beganInOutage) {
        Throwable cause = outcome instanceof Outcome.Failed<Object> failed ? failed.cause() : null;
        boolean unreadable = cause != null && scope.recordSource().isUnreadable(cause);
        if (cause != null && !(cause instanceof NeedsPerson)) {
            note(taken, cause, unreadable);
        }
        FollowUpRules rules = new FollowUpRules(scope.retry(), scope.lease(), scope.reconcileAfter());
        for (Moment end = Moment.in(scope.lease().multipliedBy(10)); ; ) {
            try {
                StoredCase now = store.tables().caseQueries().byId(taken.id());
                var ending = new FollowUpRules.Ending(
                        outcome,
                        doubtful,
                        unreadable,
                        beganInOutage || outages.of(taken.view().tenant()).sparesTries());
                FollowUp followUp = now == null ? null : rules.after(taken, now, ending);
                if (now != null && followUp != null) {
                    write(now, followUp, cause);
                }
                return;
            } catch (LostRace | InboxException e) {
                if (!Trouble.of(e).isBusy() || end.hasCome()) {
                    throw e;
                }
            }
        }
    }

    private void note(StoredCase taken, Throwable cause, boolean unreadable) {
        UUID key = taken.view().key().hash();
        if (unreadable) {
            unreadableHere.add(taken.recordPosition());
        } else if (taken.reason() == Reason.UNKNOWN) {
            outages.failed(taken.view().tenant(), key, Failure.NO_VERDICT, cause);
        } else {
            boolean first = taken.reason() == Reason.HELD && hasFailedOnce(taken);
            outages.failed(taken.view().tenant(), key, first ? Failure.OF_A_CASE : Failure.REPEATED, cause);
        }
    }

    /** By the inbox, since the end of an outage makes a case forget its failures. */
    private boolean hasFailedOnce(StoredCase held) {
        InboxRow row = store.tables().inbox().read(held.view().key().hash());
        return row != null && row.attempt() == 1;
    }

    private void write(StoredCase stored, FollowUp followUp, @Nullable Throwable cause) {
        CaseState next = followUp.next();
        String why = followUp.why();
        switch (followUp.kind()) {
            case PUT_OFF -> reschedule(stored, next);
            case IN_OUTAGE -> move(stored, next, null);
            case CANNOT_TELL -> move(stored, next, new HistoryEntry(HistoryEntry.RECONCILER, "cannot tell", why));
            case FAILED_AGAIN -> {
                noteSetback(stored, tables -> tables.cases().noteFailure(stored, next, why));
                logFailure(Level.INFO, stored, next, requireNonNull(cause));
            }
            case PARKED_AS_FAILED -> {
                parkAsFailed(stored, next, why);
                logFailure(Level.WARN, stored, next, requireNonNull(cause));
            }
            case LEFT_TO_PERSON -> leaveToPerson(stored, why);
            case CLOSED -> close(stored, why);
        }
    }

    private void logFailure(Level level, StoredCase stored, CaseState next, Throwable cause) {
        LOG.atLevel(level)
                .log(
                        "Scope {}: case {} at {}{} has failed again, and {}: {}",
                        scope.name(),
                        stored.id(),
                        stored.position(),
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
        store.inTransaction(tables -> tables.cases().close(stored, HistoryEntry.byEngine("closed", why)));
    }

    void lookAgainIn(StoredCase stored, @Nullable Duration delay) {
        reschedule(stored, stored.state().lookAgainIn(delay));
    }

    private void reschedule(StoredCase stored, CaseState next) {
        store.tables().waitingAtMost(2).cases().move(stored, next, null);
    }

    private void move(StoredCase stored, CaseState next, @Nullable HistoryEntry history) {
        noteSetback(stored, tables -> tables.cases().move(stored, next, history));
    }

    private void noteSetback(StoredCase stored, Consumer<Tables> change) {
        store.inTransaction(withUsualWait -> {
            Tables tables = withUsualWait.waitingAtMost(2);
            change.accept(tables);
            if (stored.reason() == Reason.HELD) {
                tables.turns().wakeCopy(stored);
            }
        });
    }
}
