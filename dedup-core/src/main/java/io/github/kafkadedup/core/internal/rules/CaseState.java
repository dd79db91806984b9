package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.spi.RetryPolicy;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * The case's state machine: its state, and every way to another. The store writes only what these functions return.
 *
 * @param contested the effect may have happened twice, so only a person closes the case
 * @param asksLeft how often the worker may still ask the reconciler
 * @param triesLeft how often the worker may still run the record
 * @param dueIn how long until the worker looks at it, or null for not until something changes; null when just read
 */
public record CaseState(
        Reason reason,
        boolean open,
        boolean contested,
        int asksLeft,
        int triesLeft,
        @Nullable Duration dueIn) {
    public static final int MOST_ASKS = 10;

    /** A new case that only a person can decide. */
    public static CaseState forPerson(Reason reason) {
        return new CaseState(reason, true, false, 0, 0, null);
    }

    /** Due at once, because the case in front may be closing at this very moment. */
    public static CaseState held(RetryPolicy retry) {
        return new CaseState(Reason.HELD, true, false, MOST_ASKS, retry.tries(), Duration.ZERO);
    }

    /** A doubt that the reconciler is asked about, once a request in flight has had time to land. */
    public static CaseState inDoubt(int asksLeft, Duration reconcileAfter) {
        return new CaseState(Reason.UNKNOWN, true, false, asksLeft, 0, asksLeft == 0 ? null : reconcileAfter);
    }

    public static CaseState contestedDoubt() {
        return new CaseState(Reason.UNKNOWN, true, true, 0, 0, null);
    }

    /** A case of the other two reasons does not stand for its key: it holds nothing back, and settles no key. */
    public static boolean standsForItsKey(Reason reason) {
        return reason != Reason.CONFLICT && reason != Reason.NO_KEY;
    }

    public boolean hasWork() {
        return open && !contested && (reason == Reason.UNKNOWN ? asksLeft : triesLeft) > 0;
    }

    /** Its record is parked again, even if the case was closed. Only a person ends a contest. */
    public CaseState parkedAs(CaseState fresh) {
        return new CaseState(
                fresh.reason, true, contested || fresh.contested, fresh.asksLeft, fresh.triesLeft, fresh.dueIn);
    }

    /** The worker takes it, puts it off, or with null lets it sleep behind another. */
    public CaseState lookAgainIn(@Nullable Duration delay) {
        return next(reason, contested, asksLeft, triesLeft, delay);
    }

    /** The reconciler could not tell. The waits double. */
    public CaseState afterCannotTell(Duration firstWait) {
        Duration wait = new RetryPolicy(MOST_ASKS, firstWait).after(MOST_ASKS - asksLeft + 1);
        return fromDoubt().next(reason, contested, asksLeft - 1, 0, wait);
    }

    /** A replay has failed for certain. */
    public CaseState afterFailure(RetryPolicy retry) {
        Duration wait = retry.after(retry.tries() - triesLeft + 1);
        return wait == null ? leftToPerson() : next(reason, contested, asksLeft, triesLeft - 1, wait);
    }

    public CaseState leftToPerson() {
        return next(reason == Reason.HELD ? Reason.FAILED : reason, contested, 0, 0, null);
    }

    /** A person has the worker run the record once, or ask the reconciler anew. */
    public CaseState retried() {
        return next(reason, contested, MOST_ASKS, 1, Duration.ZERO);
    }

    /** The doubtful attempt had no effect, so the record may run again. */
    public CaseState cleared(int asks, int tries) {
        return fromDoubt().next(Reason.FAILED, false, asks, tries, Duration.ZERO);
    }

    /**
     * One that others may wait behind stays due. The worker wakes the next only after this has committed: a record that
     * is being held at this moment saw the case open, and would be missed by a wake-up in the same transaction.
     */
    public CaseState closed(boolean othersMayWait) {
        Assert.state(open, "The case is closed already");
        return new CaseState(reason, false, false, 0, 0, othersMayWait ? Duration.ZERO : null);
    }

    private CaseState fromDoubt() {
        Assert.state(reason == Reason.UNKNOWN, "Only an UNKNOWN case takes a verdict");
        return this;
    }

    private CaseState next(Reason why, boolean stillContested, int asks, int tries, @Nullable Duration delay) {
        Assert.state(open, "A closed case changes only by being parked again");
        return new CaseState(why, true, stillContested, asks, tries, delay);
    }
}
