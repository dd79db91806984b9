package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.spi.threads.Moment;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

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
    private final @Nullable DeliveryGate whole;
    private final AtomicInteger inside = new AtomicInteger();
    private volatile boolean resetting;
    private volatile boolean closed;

    public DeliveryGate(Supplier<Intake> intake, boolean ofRecords) {
        this(intake, ofRecords, null);
    }

    /** Returns one for the scope's work in one database, which can be closed by itself. */
    public DeliveryGate part() {
        return new DeliveryGate(intake, ofRecords, this);
    }

    private DeliveryGate(Supplier<Intake> intake, boolean ofRecords, @Nullable DeliveryGate whole) {
        this.whole = whole;
        this.intake = intake;
        this.ofRecords = ofRecords;
    }

    /** Counts a delivery, and returns what ends that. It asks {@link #isOpen} afterwards, so a shutdown cannot miss it. */
    public Runnable enter() {
        inside.incrementAndGet();
        Runnable leaveWhole = whole == null ? () -> {} : whole.enter();
        return () -> {
            leaveWhole.run();
            inside.decrementAndGet();
        };
    }

    public boolean isOpen() {
        return !isClosed() && intake.get() != Intake.NOTHING;
    }

    private boolean isClosed() {
        return closed || (whole != null && whole.closed);
    }

    /** Tells whether more work may begin. */
    public boolean takesWork() {
        return isOpen() && !isResetting() && (!ofRecords || intake.get() == Intake.ALL);
    }

    /** While a reset is under way, the scope would skip the records whose keys are still there. */
    public void setResetting(boolean resetting) {
        this.resetting = resetting;
    }

    public boolean isResetting() {
        return whole == null ? resetting : whole.resetting;
    }

    public void close() {
        closed = true;
    }

    public boolean isClosedAndEmpty() {
        return isClosed() && isEmpty();
    }

    public boolean isEmpty() {
        return inside.get() == 0;
    }

    public void awaitEmpty(Moment end) {
        while (inside.get() > 0 && !end.hasCome() && !Thread.currentThread().isInterrupted()) {
            LockSupport.parkNanos(10_000_000);
        }
    }
}
