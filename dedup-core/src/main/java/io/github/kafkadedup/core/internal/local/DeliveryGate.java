package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.spi.threads.Moment;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** Says whether a scope takes work, and lets a shutdown wait for the attempts that are running, which would otherwise end in doubt. */
public final class DeliveryGate {
    /** What the application as a whole takes. A shutdown stops records first, and calls once the web server has stopped. */
    public enum Intake {
        ALL,
        CALLS_ONLY,
        NOTHING
    }

    private final Supplier<Intake> intake;
    private final boolean ofRecords;
    private final AtomicInteger inside = new AtomicInteger();
    private volatile boolean resetting;
    private volatile boolean closed;

    public DeliveryGate(Supplier<Intake> intake, boolean ofRecords) {
        this.intake = intake;
        this.ofRecords = ofRecords;
    }

    /** Counts a delivery, and returns what ends that. It asks {@link #isOpen} afterwards, so a shutdown cannot miss it. */
    public Runnable enter() {
        inside.incrementAndGet();
        return inside::decrementAndGet;
    }

    public boolean isOpen() {
        return !closed && intake.get() != Intake.NOTHING;
    }

    /** Tells whether more work may begin. */
    public boolean takesWork() {
        return isOpen() && !resetting && (!ofRecords || intake.get() == Intake.ALL);
    }

    /** While a reset is under way, the scope would skip the records whose keys are still there. */
    public void setResetting(boolean resetting) {
        this.resetting = resetting;
    }

    public boolean isResetting() {
        return resetting;
    }

    public void close() {
        closed = true;
    }

    public boolean isClosedAndEmpty() {
        return closed && inside.get() == 0;
    }

    public void awaitEmpty(Moment end) {
        while (inside.get() > 0 && !end.hasCome() && !Thread.currentThread().isInterrupted()) {
            LockSupport.parkNanos(10_000_000);
        }
    }
}
