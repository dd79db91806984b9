package io.github.kafkadedup.core.internal.rules;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.Tries;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * The case's state machine: its state, and every way to another. The store writes only what these functions return.
 *
 * @param contested the effect may have happened twice, so only a person closes the case
 * @param asksLeft how often the worker may still ask the reconciler
 * @param dueIn how long until the worker looks at it, or null for not until something changes; null when just read
 */
public record CaseState(
        Reason reason,
        boolean open,
        boolean contested,
        int asksLeft,
        Tries tries,
        @Nullable Duration dueIn) {
    public static final int MOST_ASKS = 10;

    /** A new case that only a person can decide. */
    public static CaseState forPerson(Reason reason) {
        return new CaseState(reason, true, false, 0, Tries.NONE, null);
    }

    /** It sleeps until the case in front has closed. */
    public static CaseState held(RetryPolicy retry) {
        return new CaseState(Reason.HELD, true, false, MOST_ASKS, Tries.all(retry), null);
    }

    /** A live record whose tries are used up. */
    public static CaseState failed(RetryPolicy retry) {
        return held(retry).laterAgain(retry);
    }

    /** A tenant's live record that has failed once. The worker makes its other tries, so that its partition goes on. */
    public static CaseState failedOnce(RetryPolicy retry) {
        return new CaseState(Reason.FAILED, true, false, MOST_ASKS, Tries.all(retry), null).afterFailure(retry);
    }

    /** A doubt that the reconciler is asked about, once a request in flight has had time to land. */
    public static CaseState inDoubt(int asksLeft, Duration reconcileAfter) {
        return new CaseState(Reason.UNKNOWN, true, false, asksLeft, Tries.NONE, asksLeft == 0 ? null : reconcileAfter);
    }

    public static CaseState contestedDoubt() {
        return new CaseState(Reason.UNKNOWN, true, true, 0, Tries.NONE, null);
    }

    /** A case of the other two reasons does not stand for its key: it holds nothing back, and settles no key. */
    public static boolean standsForItsKey(Reason reason) {
        return reason != Reason.CONFLICT && reason != Reason.NO_KEY;
    }

    public boolean hasWork() {
        return open && !contested && (reason == Reason.UNKNOWN ? asksLeft : tries.left()) > 0;
    }

    /** Tells whether the tries that a live record has are not over, so that a new case is not published yet. */
    public boolean hasQuickTries() {
        return reason != Reason.UNKNOWN && hasWork() && tries.timeLeft() == null;
    }

    /** Tells whether its key's success or discarding closes it. A contested one is left for its person. */
    public boolean closesWithItsKey(boolean hasRun) {
        return !contested && (hasRun || reason == Reason.UNKNOWN || reason == Reason.FAILED);
    }

    /** Tells whether it waits only for its turn, and not for time to pass after a failure. */
    public boolean isPending() {
        return hasWork() && tries.failures() == 0;
    }

    /** Its record is parked again, even if the case was closed. Only a person ends a contest. */
    public CaseState parkedAs(CaseState fresh) {
        return new CaseState(
                fresh.reason, true, contested || fresh.contested, fresh.asksLeft, fresh.tries, fresh.dueIn);
    }

    /** The worker takes it, puts it off, or with null lets it sleep behind another. */
    public CaseState lookAgainIn(@Nullable Duration delay) {
        return next(reason, asksLeft, tries, delay);
    }

    /** Something is in its way, such as a run that hangs. It spends no try, but is no longer about to run. */
    public CaseState blocked(Duration delay) {
        return next(reason, asksLeft, new Tries(tries.left(), Math.max(1, tries.failures()), tries.timeLeft()), delay);
    }

    /** The reconciler could not tell. The waits double. */
    public CaseState afterCannotTell(Duration firstWait) {
        Duration wait = RetryPolicy.of(MOST_ASKS, firstWait, Duration.ZERO).after(MOST_ASKS - asksLeft + 1);
        return fromDoubt().next(reason, asksLeft - 1, Tries.NONE, wait);
    }

    /** A replay has failed for certain. */
    public CaseState afterFailure(RetryPolicy retry) {
        Tries spent = tries.afterFailure();
        return spent.left() > 0 ? next(reason, asksLeft, spent, retry.waitAfter(spent.failures())) : laterAgain(retry);
    }

    private CaseState laterAgain(RetryPolicy retry) {
        if (!retriesByItself(retry) || !tries.hasTime()) {
            return leftToPerson();
        }
        Duration time = requireNonNullElse(tries.timeLeft(), retry.retryFor());
        int failures = Math.max(tries.failures() + 1, retry.tries());
        return next(Reason.FAILED, asksLeft, new Tries(1, failures, time), retry.laterWait(failures, time));
    }

    private boolean retriesByItself(RetryPolicy retry) {
        return standsForItsKey(reason) && !retry.retryFor().isZero();
    }

    /** An outage spends no try, and the case stays due to serve as a probe. A run that a person asked for is spent. */
    public CaseState afterFailureInOutage(RetryPolicy retry) {
        boolean onlyOnce = isPending() && !tries.hasTime();
        return retriesByItself(retry) && hasWork() && !onlyOnce ? blocked(Duration.ZERO) : leftToPerson();
    }

    /** The record cannot be read, which only another release of the application can change. */
    public CaseState untilStartUp(RetryPolicy retry) {
        CaseState later = laterAgain(retry);
        return later.next(later.reason, later.asksLeft, new Tries(0, 0, later.tries.timeLeft()), null);
    }

    /** A start-up or the end of an outage gives reason to try at once. */
    public CaseState woken() {
        Assert.state(hasWork() || tries.timeLeft() != null, "The case is a person's");
        return next(reason, asksLeft, new Tries(Math.max(1, tries.left()), 0, tries.timeLeft()), Duration.ZERO);
    }

    public CaseState leftToPerson() {
        return next(reason == Reason.HELD ? Reason.FAILED : reason, 0, Tries.NONE, null);
    }

    /** A person has the worker ask the reconciler anew, or run the record: once, if the worker had given it up. */
    public CaseState retried() {
        Duration time = tries.timeLeft() == null && !hasWork() ? Duration.ZERO : tries.timeLeft();
        return next(reason, MOST_ASKS, new Tries(Math.max(1, tries.left()), 0, time), Duration.ZERO);
    }

    /** A person has replaced its value. A held record keeps its tries, and goes back to sleep unless it is first. */
    public CaseState corrected() {
        return reason == Reason.HELD ? lookAgainIn(Duration.ZERO) : retried();
    }

    /** Its corrected record has another key, or one at last. */
    public CaseState underNewKey() {
        return next(reason == Reason.NO_KEY ? Reason.FAILED : reason, asksLeft, tries, Duration.ZERO);
    }

    /** The doubtful attempt had no effect, so the record may run again. */
    public CaseState cleared(int asks, int quickTries) {
        fromDoubt().requireOpen();
        return new CaseState(Reason.FAILED, true, false, asks, new Tries(quickTries, 0, null), Duration.ZERO);
    }

    /**
     * One that others may wait behind stays due. The worker wakes the next only after this has committed: a record that
     * is being held at this moment saw the case open, and would be missed by a wake-up in the same transaction.
     */
    public CaseState closed(boolean othersMayWait) {
        requireOpen();
        return new CaseState(reason, false, false, 0, Tries.NONE, othersMayWait ? Duration.ZERO : null);
    }

    private CaseState fromDoubt() {
        Assert.state(reason == Reason.UNKNOWN, "Only an UNKNOWN case takes a verdict");
        return this;
    }

    private CaseState next(Reason why, int asks, Tries runs, @Nullable Duration delay) {
        requireOpen();
        return new CaseState(why, true, contested, asks, runs, delay);
    }

    private void requireOpen() {
        Assert.state(open, "A closed case changes only by being parked again");
    }
}
