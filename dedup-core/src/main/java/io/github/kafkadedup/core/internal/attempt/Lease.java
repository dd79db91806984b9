package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.internal.steps.JournaledRun;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * This instance's view of how long some committed claims stay valid. It errs on the short side: time counts from
 * before the database was asked, and the last tenth is kept for stopping the work.
 */
final class Lease implements JournaledRun.Permission {
    final Moment since;
    private final Duration length;
    private final Duration margin;
    private Moment lastProgress;
    private Moment validUntil;
    private boolean givenUp;
    private boolean workWasTold;
    private @Nullable Moment endedAt;
    private @Nullable Thread worker;

    Lease(Duration lease, SteadyClock clock) {
        since = clock.now();
        margin = lease.dividedBy(10);
        length = lease.minus(margin);
        lastProgress = since;
        validUntil = since.plus(length);
    }

    @Override
    public synchronized boolean wasWithdrawn() {
        return workWasTold;
    }

    @Override
    public synchronized boolean stands() {
        return !validUntil.hasCome();
    }

    /** A sign of life that arrives after the end revives nothing: another may have taken the claim in between. */
    synchronized void extendFrom(Moment sentAt) {
        if (stands()) {
            validUntil = sentAt.plus(length);
        }
    }

    /** Answers the work's own question. Work that has ended in time keeps its answer, for whoever kept its batch. */
    synchronized boolean answerWork() {
        workWasTold |= endedAt == null && !stands();
        return !workWasTold;
    }

    /** Tells whether this is the first that the work hears of it. */
    synchronized boolean interruptIfExpired() {
        boolean knew = workWasTold;
        if (worker == null || answerWork()) {
            return false;
        }
        worker.interrupt();
        return !knew;
    }

    @Override
    public synchronized void noteProgress() {
        lastProgress = since.clock().now();
    }

    synchronized boolean hangsFor(Duration time) {
        return worker != null && !givenUp && lastProgress.isOlderThan(time);
    }

    /** Tells whether the work is still running. If it is to stop, it is interrupted from now on. */
    synchronized boolean noteGivenUp(boolean stop) {
        givenUp = true;
        workWasTold |= stop && worker != null;
        return worker != null;
    }

    synchronized void beginWork() {
        worker = Thread.currentThread();
    }

    /** Takes back our interrupt, and tells whether the work was told to stop, so that it may have done only a part. */
    synchronized boolean endWork() {
        worker = null;
        endedAt = since.clock().now();
        if (workWasTold) {
            Thread.interrupted();
        }
        return workWasTold;
    }

    /** Tells whether the work was told to stop and had done so this long after others could first see the lease end. */
    synchronized boolean stoppedWithin(Duration time) {
        return workWasTold
                && endedAt != null
                && endedAt.isBefore(validUntil.plus(margin).plus(time));
    }
}
