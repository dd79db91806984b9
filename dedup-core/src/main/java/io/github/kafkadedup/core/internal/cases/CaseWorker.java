package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.CrashMarks;
import io.github.kafkadedup.core.internal.local.OutageTracker;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.parking.ContentComparison;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Does what is due for one case. Taking it only moves its due time, so a worker that dies costs a delay, and what keeps
 * a slow one from running a case twice is the claim in the inbox.
 */
public record CaseWorker(
        ScopeSettings scope,
        Store store,
        ScopeEngine engine,
        ContentComparison comparison,
        Outages outages,
        CrashMarks crashMarks,
        CaseFollowUp followUp,
        Forwarding forwarding) {
    Duration timeFor(StoredCase stored) {
        return scope.timeLimit(stored.reason() == Reason.UNKNOWN);
    }

    /** Returns false if the case waits for a probe, and so is still due. Throws {@link LostRace} if it has changed. */
    public boolean handle(StoredCase due) {
        OutageTracker outage = outages.of(due.view().tenant());
        if (!due.state().open()) {
            passOn(due);
        } else if (!due.state().hasWork() || due.waitsFor(firstOfItsKey(due))) {
            followUp.lookAgainIn(due, null);
        } else if (!outage.takeTurnOfCase(due.reason() == Reason.UNKNOWN)) {
            if (due.view().tenant() == null) {
                return false;
            }
            // If they stayed due, one tenant's cases would stand in front of all others.
            followUp.lookAgainIn(due, outage.untilProbe().plusSeconds(1));
        } else {
            // A slow replay holds its claim, which keeps others away. A slow reconciler holds nothing.
            followUp.lookAgainIn(
                    due, due.reason() == Reason.UNKNOWN ? timeFor(due).plusSeconds(5) : scope.lease());
            if (work(due.taken())) {
                passOn(due);
            }
        }
        return true;
    }

    private @Nullable StoredCase firstOfItsKey(StoredCase stored) {
        return stored.order() == null ? null : store.tables().caseQueries().firstInOrder(stored.order());
    }

    /** Wakes the next case of a closed one's Kafka key before that leaves the queue, so that a crash in between leaves something due. */
    private void passOn(StoredCase closed) {
        StoredCase first = firstOfItsKey(closed);
        if (first != null && first.id() == closed.id()) {
            // It is still open: a contest outlasts a success, and a correction may have come meanwhile.
            return;
        }
        store.tables().turns().wakeFirst(first);
        // One that was open when it was read, and is in no queue, did not stay due.
        if (closed.order() != null || !closed.state().open()) {
            store.tables().turns().leaveOrder(closed.id());
        }
    }

    /** Runs a case that has been taken, or asks about it, and tells whether that has closed it. */
    private boolean work(StoredCase taken) {
        InboxRow doubtful = null;
        if (taken.reason() == Reason.UNKNOWN) {
            doubtful = store.tables().inbox().read(taken.view().key().hash());
            if (doubtful != null && doubtful.isFinal()) {
                followUp.close(taken, "The operation is " + doubtful.state());
                return true;
            }
            if (doubtful == null
                    || doubtful.state() != State.UNKNOWN
                    || !scope.action().canBeAsked()) {
                followUp.leaveToPerson(
                        taken, "There is no reconciler, or the inbox no longer has the doubtful attempt");
                return false;
            }
        }
        Original original = bestBytes(taken);
        if (!original.kept().hasBytes()) {
            followUp.leaveToPerson(taken, "The record's bytes are gone");
            return false;
        }
        Position position = taken.recordPosition();
        try (CrashMarks.Run run = doubtful == null ? crashMarks.ofRun(List.of(position)) : crashMarks.ofAsk(position);
                TimeLimit.Held marked = TimeLimit.hold(run::close);
                ReplayLog log = new ReplayLog(taken.id(), original)) {
            if (run.hasDiedTooOften()) {
                followUp.leaveToPerson(taken, run.error());
                run.allowOneMore();
            } else if (run.begin()) {
                return replay(taken, original, doubtful, run, log);
            } else {
                followUp.after(taken, new Outcome.Deferred<>(Outcome.Obstacle.BUSY), doubtful, false);
            }
            return false;
        }
    }

    private boolean replay(
            StoredCase taken, Original original, @Nullable InboxRow doubtful, CrashMarks.Run run, ReplayLog log) {
        boolean beganInOutage = outages.of(taken.view().tenant()).sparesTries();
        CaseReplay replay = new CaseReplay(engine, forwarding, store, taken, original, doubtful);
        Outcome<Object> outcome = replay.through(scope.recordSource());
        log.restore();
        if (TimeLimit.isExceededHere()) {
            return false;
        }
        if (outcome instanceof Outcome.Ran) {
            return true;
        }
        // A case that is due again after a crash may find its dead attempt's claim, and only wait or become a doubt.
        if (outcome instanceof Outcome.Deferred || outcome.equals(new Outcome.Parked<>(Reason.UNKNOWN, null))) {
            run.noteNotReached();
        }
        Operation readable = replay.nowReadable();
        if (readable != null && outcome instanceof Outcome.Failed) {
            // The failure has left a row under the real key, which a decision on this case must settle.
            store.tables().cases().setKey(taken.id(), readable);
        }
        followUp.after(taken, outcome, doubtful, beganInOutage);
        return outcome instanceof Outcome.Duplicate;
    }

    /** Counts it as a failure that the application has not come back in time. */
    void afterTimeOut(StoredCase stored) {
        TimeoutException late =
                new TimeoutException("It was stopped after " + timeFor(stored).toSeconds() + " s");
        followUp.after(stored, new Outcome.Failed<>(late), null, false);
    }

    /** A record that could not be read again when it was parked may be readable by now. */
    private Original bestBytes(StoredCase taken) {
        Original kept = store.tables().caseQueries().original(taken.id());
        Position position = taken.position();
        if (kept.kept() != Original.Kept.IN_HAND || position == null) {
            return kept;
        }
        try {
            Original read = SourceAway.asking(() -> scope.recordSource().read(position));
            boolean sameTopic = read.kept().hasBytes()
                    && comparison.remadeAt(position) <= taken.view().opened().toEpochMilli();
            return sameTopic ? read : kept;
        } catch (SourceAway stillAway) {
            return kept;
        }
    }
}
