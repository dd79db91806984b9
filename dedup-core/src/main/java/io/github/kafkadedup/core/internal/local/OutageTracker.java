package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.UUID;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Notices that record after record of a scope fails in this instance, and then lets only probes through.
 *
 * <p>A probe that ends in doubt costs a case, so the next waits for seconds. One that fails for certain costs little,
 * and the records themselves may be at fault, so several may follow each other.
 */
public final class OutageTracker implements Outage {
    private static final Logger LOG = LoggerFactory.getLogger(OutageTracker.class);

    private static final int IN_A_ROW = 25;

    private static final Duration FORGOTTEN = Duration.ofMinutes(2);

    /** How a run has failed. */
    public enum Failure {
        DOUBT,
        CERTAIN,
        /** The application's own error handler says when the record comes again. */
        HANDED_OVER,
        /** A held record's first. */
        OF_A_CASE,
        /** A case has failed once more. That starts no outage, or each that ends would wake the cases for the next. */
        REPEATED,
        /** The reconciler could not tell. Once every key is in doubt, nothing else shows that the outage goes on. */
        NO_VERDICT
    }

    private final String subject;
    private final int keysInARow;
    private final SteadyClock clock;
    private final Duration afterDoubt;
    private final Duration afterFailures;
    private final Duration patience;
    private final Set<UUID> keys = new HashSet<>();
    private volatile boolean anyFailed;
    private volatile boolean on;

    private volatile long ends;
    private Moment firstFailure;
    private Moment lastFailure;
    private Moment nextProbe;
    private Moment nextAsk;
    private Moment liveWaitsUntil;
    private int inARow;

    /**
     * Takes the times that it goes by.
     *
     * @param subject names it in the log, as in {@code Scope orders}
     * @param keysInARow how many have to fail for an outage
     * @param step a quarter of the wait after a doubt
     * @param patience how long records that fail for certain wait before they are parked
     */
    public OutageTracker(String subject, int keysInARow, Duration step, Duration patience, SteadyClock clock) {
        this.subject = subject;
        this.keysInARow = keysInARow;
        this.clock = clock;
        this.afterDoubt = step.multipliedBy(4);
        this.afterFailures = step.multipliedBy(2);
        this.patience = patience;
        firstFailure = lastFailure = nextProbe = nextAsk = liveWaitsUntil = clock.now();
    }

    public boolean isOn() {
        if (on) {
            endIfForgotten();
        }
        return on;
    }

    private synchronized void endIfForgotten() {
        if (lastFailure.isOlderThan(FORGOTTEN)) {
            end("nothing has failed for two minutes");
        }
    }

    /** A few bad records, with no good one behind them, look like an outage without end. Their cases must end too. */
    public boolean sparesTries() {
        return isOn() && length().toDays() == 0;
    }

    public void succeeded() {
        if (anyFailed) {
            end("a record has succeeded");
        }
    }

    private synchronized void end(String why) {
        if (on) {
            ends = ends + 1;
            LOG.info("{}: the outage is over, since {}", subject, why);
        }
        keys.clear();
        anyFailed = false;
        on = false;
    }

    public synchronized void failed(UUID key, Failure how, Supplier<String> cause) {
        if ((how == Failure.REPEATED || how == Failure.NO_VERDICT) && !on) {
            return;
        }
        Moment now = clock.now();
        firstFailure = anyFailed ? firstFailure : now;
        lastFailure = now;
        anyFailed = true;
        if (!on && keys.add(key) && keys.size() == keysInARow) {
            on = true;
            inARow = 0;
            nextProbe = now.plus(afterDoubt);
            nextAsk = now;
            liveWaitsUntil = now;
            LOG.warn(
                    "{}: an outage: record after record fails, so the scope slows down and probes until one succeeds{}",
                    subject,
                    cause.get());
        }
        // After a doubt, the wait that the probe began with stands.
        switch (how) {
            case DOUBT, NO_VERDICT -> {}
            case CERTAIN -> nextProbe = ++inARow % IN_A_ROW == 0 ? now.plus(afterFailures) : now;
            case HANDED_OVER -> nextProbe = now;
            case OF_A_CASE, REPEATED -> nextProbe = now.plus(afterFailures);
        }
    }

    /** Tells whether a live record may run. During an outage it is then the probe. */
    public synchronized boolean takeTurnOfLiveRecord() {
        boolean taken = takeProbe();
        if (!taken) {
            liveWaitsUntil = nextProbe.plus(afterFailures);
        }
        return taken;
    }

    /** Tells whether a postponed record could be the probe now. If not, it is waiting. */
    public synchronized boolean hasTurnForLiveRecord() {
        boolean due = !isOn() || nextProbe.hasCome();
        liveWaitsUntil = due ? liveWaitsUntil : nextProbe.plus(afterFailures);
        return due;
    }

    /** A live record that waits goes first: the cases may all be at fault, and would then never end the outage. */
    public synchronized boolean takeTurnOfCase(boolean isAsk) {
        if (!on || !isAsk) {
            return !on || (liveWaitsUntil.hasCome() && takeProbe());
        }
        boolean due = nextAsk.hasCome();
        nextAsk = due ? clock.now().plus(afterFailures) : nextAsk;
        return due;
    }

    private boolean takeProbe() {
        boolean due = !on || nextProbe.hasCome();
        nextProbe = due ? clock.now().plus(afterDoubt) : nextProbe;
        return due;
    }

    @Override
    public synchronized boolean noteFailureToRead(UUID record) {
        boolean admitted = takeProbe();
        if (admitted) {
            failed(record, Failure.CERTAIN, () -> "");
        }
        return admitted;
    }

    @Override
    public Phase phase() {
        return !isOn() ? Phase.NONE : length().compareTo(patience) < 0 ? Phase.WAITING : Phase.PARKING;
    }

    @Override
    public synchronized Duration untilProbe() {
        return on ? nextProbe.left() : Duration.ZERO;
    }

    /** Returns how long it has lasted, or zero. */
    public synchronized Duration length() {
        return isOn() ? firstFailure.age() : Duration.ZERO;
    }

    /** Returns how many outages have ended. */
    public long ends() {
        return ends;
    }
}
