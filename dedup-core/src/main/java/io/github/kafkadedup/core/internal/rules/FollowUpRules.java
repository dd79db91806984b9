package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What becomes of a case after the worker has run its record, or asked about it. It has no effects. */
public record FollowUpRules(RetryPolicy retry, Duration lease, Duration reconcileAfter) {
    private static final Duration AFTER_DEFERRAL = Duration.ofSeconds(1);

    /** How a case's next state is written. */
    public enum Kind {
        /** Only its time changes. No copy is woken: it would meet the same obstacle, or is itself the run that is in the way. */
        PUT_OFF,
        /** A failure during an outage, which the history leaves out. */
        IN_OUTAGE,
        CANNOT_TELL,
        FAILED_AGAIN,
        /** The last of its quick tries or the last of all has failed, so it is published. */
        PARKED_AS_FAILED,
        LEFT_TO_PERSON,
        CLOSED
    }

    public record FollowUp(Kind kind, CaseState next, String why) {
        public static FollowUp leftToPerson(CaseState state, String why) {
            return new FollowUp(Kind.LEFT_TO_PERSON, state.leftToPerson(), why);
        }
    }

    /**
     * How a run or an ask has ended.
     *
     * @param doubtful the row that was asked about
     * @param unreadable whether the record has failed in being read
     */
    public record Ending(Outcome<Object> outcome, @Nullable InboxRow doubtful, boolean unreadable, boolean inOutage) {}

    /** Takes the case as it was taken and as it stands now, and returns null if there is nothing to write. */
    public @Nullable FollowUp after(StoredCase taken, StoredCase now, Ending ending) {
        // A success, a verdict or a new parking has written the case's next step itself.
        if (!now.state().hasWork() || now.reason() != taken.reason()) {
            return null;
        }
        // The old value failed before its claim, and a person corrected it meanwhile. That is no failure of the new
        // one.
        if (now.view().kept() == Original.Kept.CORRECTED
                && now.view().decisions() != taken.view().decisions()) {
            return null;
        }
        CaseState state = now.state();
        Outcome<Object> outcome = ending.outcome();
        boolean wasRun = state.reason() != Reason.UNKNOWN;
        if (outcome instanceof Outcome.Failed<Object> failed) {
            String why = Failures.describe(failed.cause());
            return failed.cause() instanceof NeedsPerson reason
                    ? FollowUp.leftToPerson(state, String.valueOf(reason.getMessage()))
                    : wasRun ? tryAgainLater(state, ending, why) : askAgainLater(state, ending, why);
        }
        if (outcome instanceof Outcome.Deferred<Object> deferred) {
            boolean blocked = wasRun && deferred.obstacle() == Outcome.Obstacle.BUSY;
            Duration wait = Collections.max(List.of(untilLanded(ending.doubtful()), AFTER_DEFERRAL));
            return new FollowUp(Kind.PUT_OFF, blocked ? state.blocked(AFTER_DEFERRAL) : state.lookAgainIn(wait), "");
        }
        if (outcome instanceof Outcome.Duplicate) {
            return new FollowUp(Kind.CLOSED, state, "A copy has settled the operation");
        }
        // Otherwise the doubt was this case's own, and a verdict has cleared it between its parking and now.
        boolean isUntouched = now.view().attempt() == taken.view().attempt()
                && now.view().decisions() == taken.view().decisions();
        return wasRun
                        && isUntouched
                        && outcome instanceof Outcome.Parked<Object> parked
                        && parked.reason() == Reason.UNKNOWN
                ? FollowUp.leftToPerson(state, "A copy is in doubt, and settling its case settles this one")
                : null;
    }

    private Duration untilLanded(@Nullable InboxRow doubtful) {
        return doubtful == null ? Duration.ZERO : doubtful.alive() ? lease : reconcileAfter.minus(doubtful.age());
    }

    private FollowUp askAgainLater(CaseState state, Ending ending, String why) {
        Duration firstWait = Collections.max(List.of(reconcileAfter, retry.backOff()));
        return ending.inOutage()
                ? new FollowUp(Kind.PUT_OFF, state.lookAgainIn(AFTER_DEFERRAL), why)
                : new FollowUp(Kind.CANNOT_TELL, state.afterCannotTell(firstWait), why);
    }

    private FollowUp tryAgainLater(CaseState state, Ending ending, String why) {
        CaseState next = ending.unreadable()
                ? state.untilStartUp(retry)
                : ending.inOutage() ? state.afterFailureInOutage(retry) : state.afterFailure(retry);
        if (ending.inOutage() && next.hasWork()) {
            return new FollowUp(Kind.IN_OUTAGE, next, why);
        }
        boolean hasTime = next.tries().timeLeft() != null;
        boolean isNews = (state.tries().timeLeft() != null) != hasTime || (!next.hasWork() && !hasTime);
        return new FollowUp(isNews ? Kind.PARKED_AS_FAILED : Kind.FAILED_AGAIN, next, why);
    }
}
