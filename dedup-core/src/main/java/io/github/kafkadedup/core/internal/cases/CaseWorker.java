package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.engine.SourceAway;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.recovery.CrashMarks;
import io.github.kafkadedup.core.internal.recovery.TimeLimit;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.RecordSource;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Does what is due for one case. Taking it only moves its due time, so a worker that dies costs a delay, and what keeps
 * a slow one from running a case twice is the claim in the inbox.
 */
public final class CaseWorker {
    private static final Duration SHORTEST_LIMIT = Duration.ofSeconds(10);

    private final ScopeEngine engine;
    private final ScopeContext scope;
    private final RecordSource source;
    private final CaseFollowUp followUp;
    private final HeldQueue queue;

    /** What has become of a case, as far as this worker knows. */
    public enum End {
        CLOSED,
        /** Its row says when to look at it again. */
        PUT_OFF,
        /** It is still due, and must not be read again at once. */
        WAITS_FOR_PROBE
    }

    public CaseWorker(ScopeEngine engine, RecordSource source) {
        this.engine = engine;
        this.scope = engine.scope();
        this.source = source;
        this.followUp = new CaseFollowUp(scope, source);
        this.queue = new HeldQueue(scope.tables());
    }

    /** Returns how long the application gets to answer about a case, or to run it. */
    Duration timeFor(StoredCase stored) {
        return Collections.max(
                List.of(SHORTEST_LIMIT, scope.lease().multipliedBy(stored.reason() == Reason.UNKNOWN ? 2 : 10)));
    }

    /** Throws {@link LostRace} if the case has changed. */
    public End handle(StoredCase due) {
        if (!due.state().open()) {
            return End.CLOSED;
        }
        if (!due.state().hasWork() || queue.hasToWait(due)) {
            followUp.lookAgainIn(due, null);
            return End.PUT_OFF;
        }
        if (!scope.outage().admitsCase(due.reason() == Reason.UNKNOWN)) {
            return End.WAITS_FOR_PROBE;
        }
        return work(take(due));
    }

    private StoredCase take(StoredCase stored) {
        // A slow replay holds its claim, which keeps others away. A slow reconciler holds nothing.
        followUp.lookAgainIn(
                stored, stored.reason() == Reason.UNKNOWN ? timeFor(stored).plusSeconds(5) : scope.lease());
        return stored.taken();
    }

    /**
     * Lets the next case of a closed one's Kafka key run.
     *
     * @param goesOn whether the caller could {@link #work} on that at once
     * @return the next, if it has been taken for the caller
     */
    public @Nullable StoredCase passOn(StoredCase closed, boolean goesOn) {
        return queue.leave(closed, goesOn && !scope.outage().isOn() ? this::take : null);
    }

    /** Runs a case that has been taken, or asks about it. */
    public End work(StoredCase taken) {
        InboxRow doubtful = null;
        if (taken.reason() == Reason.UNKNOWN) {
            doubtful = scope.tables().inbox().read(taken.view().key().hash());
            if (doubtful != null && doubtful.isFinal()) {
                followUp.close(taken, "The operation is " + doubtful.state());
                return End.CLOSED;
            }
            if (doubtful == null
                    || doubtful.state() != State.UNKNOWN
                    || !scope.action().canBeAsked()) {
                followUp.leaveToPerson(
                        taken, "There is no reconciler, or the inbox no longer has the doubtful attempt");
                return End.PUT_OFF;
            }
        }
        Original original = bestBytes(taken);
        if (!original.kept().hasBytes()) {
            followUp.leaveToPerson(taken, "The record's bytes are gone");
            return End.PUT_OFF;
        }
        // An ask that the process survives says nothing about the runs, so it has a mark of its own.
        String mark = taken.view().position() + (doubtful == null ? "" : "?");
        try (CrashMarks.Run run = scope.crashMarks().read(List.of(mark));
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
            return End.PUT_OFF;
        }
    }

    private End replay(
            StoredCase taken, Original original, @Nullable InboxRow doubtful, CrashMarks.Run run, ReplayLog log) {
        boolean beganInOutage = scope.outage().sparesTries();
        CaseReplay replay = new CaseReplay(engine, taken, original, doubtful);
        Outcome<Object> outcome = doubtful != null ? source.replay(replay) : runInPlaceOfARecord(replay);
        log.restore();
        if (TimeLimit.isExceededHere()) {
            return End.PUT_OFF;
        }
        if (outcome instanceof Outcome.Ran) {
            return End.CLOSED;
        }
        // A case that is due again after a crash may find its dead attempt's claim, and only wait or become a doubt.
        if (outcome instanceof Outcome.Deferred || outcome.equals(new Outcome.Parked<>(Reason.UNKNOWN, null))) {
            run.noteNotReached();
        }
        Operation readable = replay.nowReadable();
        if (readable != null && outcome instanceof Outcome.Failed) {
            // The failure has left a row under the real key, which a decision on this case must settle.
            scope.tables().cases().setKey(taken.id(), readable);
        }
        followUp.after(taken, outcome, doubtful, beganInOutage);
        return outcome instanceof Outcome.Duplicate ? End.CLOSED : End.PUT_OFF;
    }

    private Outcome<Object> runInPlaceOfARecord(CaseReplay replay) {
        Runnable leave = source.takePlaceForRun();
        if (leave == null) {
            return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
        }
        try (TimeLimit.Held place = TimeLimit.hold(leave)) {
            return source.replay(replay);
        } finally {
            leave.run();
        }
    }

    /** Counts it as a failure that the application has not come back in time. */
    void afterTimeOut(StoredCase stored) {
        TimeoutException late =
                new TimeoutException("It was stopped after " + timeFor(stored).toSeconds() + " s");
        followUp.after(stored, new Outcome.Failed<>(late), null, false);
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
}
