package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.steps.JournaledRun;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * This instance's view of how long some committed claims stay valid. It errs on the short side: time counts from
 * before the database was asked, and the last tenth is kept for stopping the work.
 */
final class Lease implements JournaledRun.Permission {
    final List<Claim> claims;
    final long since = System.nanoTime();

    private final long length;
    final Runnable giveUp;
    private long lastProgress = since;
    private boolean givenUp;
    private long validUntil;
    private boolean workWasTold;
    private boolean ended;
    private long endedAt;
    private @Nullable Thread worker;

    /** Takes what ends the wait for work that hangs. */
    Lease(List<Claim> claims, Duration lease, Runnable giveUp) {
        this.giveUp = giveUp;
        this.claims = claims;
        this.length = lease.toNanos() / 10 * 9;
        this.validUntil = since + length;
    }

    @Override
    public synchronized boolean wasWithdrawn() {
        return workWasTold;
    }

    @Override
    public synchronized boolean stands() {
        return System.nanoTime() - validUntil < 0;
    }

    /** A sign of life that arrives after the end revives nothing: another may have taken the claim in between. */
    synchronized void extendFrom(long sentAt) {
        if (stands()) {
            validUntil = sentAt + length;
        }
    }

    /** Answers the work's own question. Work that has ended in time keeps its answer, for whoever kept its batch. */
    synchronized boolean answerWork() {
        workWasTold |= !ended && !stands();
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
        lastProgress = System.nanoTime();
    }

    synchronized boolean hangsFor(Duration time) {
        return worker != null && !givenUp && System.nanoTime() - lastProgress > time.toNanos();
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
        ended = true;
        endedAt = System.nanoTime();
        if (workWasTold) {
            Thread.interrupted();
        }
        return workWasTold;
    }

    /** Tells whether the work was told to stop and had done so this long after others could first see the lease end. */
    synchronized boolean stoppedWithin(Duration time) {
        return workWasTold && ended && endedAt - (validUntil + length / 9) < time.toNanos();
    }
}
