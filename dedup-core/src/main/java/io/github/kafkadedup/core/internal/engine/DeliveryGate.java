package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.internal.jdbc.ReservedConnection;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Lets deliveries in, and lets a shutdown wait for the attempts that are running, which would otherwise end in doubt. */
public final class DeliveryGate {
    private final AtomicInteger running = new AtomicInteger();
    private volatile @Nullable ReservedConnection reserved;
    private volatile Set<String> resetting = Set.of();
    private volatile boolean open = true;
    private volatile boolean takesRecords = true;

    /** A delivery's stay, or what keeps it out. */
    record Ticket(@Nullable Obstacle obstacle, Runnable leave) implements AutoCloseable {
        @Override
        public void close() {
            leave.run();
        }
    }

    /** From now on the deliveries of all scopes count for that connection, since any of them can empty the pool. */
    public void reserve(ReservedConnection connection) {
        reserved = connection;
    }

    /** One scope's part of the gate, which can be closed for good while the other scopes go on. */
    public final class OfScope {
        private final String name;
        private final AtomicInteger inside = new AtomicInteger();
        private volatile boolean closed;

        public OfScope(String name) {
            this.name = name;
        }

        Ticket enter(ScopeStats stats) {
            return DeliveryGate.this.enter(this, stats);
        }

        /** A shutdown stops records first, and calls once the web server has stopped. */
        boolean takesWork(boolean records) {
            return isOpen() && (takesRecords || !records) && !isResetting(name);
        }

        public boolean isOpen() {
            return open && !closed;
        }

        public boolean isEmpty() {
            return inside.get() == 0;
        }

        public void close(Duration patience) {
            closed = true;
            awaitZero(inside, patience);
        }
    }

    private Ticket enter(OfScope scope, ScopeStats stats) {
        running.incrementAndGet();
        scope.inside.incrementAndGet();
        boolean admitted = scope.isOpen();
        ReservedConnection connection = admitted ? reserved : null;
        AtomicBoolean left = new AtomicBoolean();
        Runnable leave = () -> {
            // A time limit may have closed it for a thread that hung.
            if (left.getAndSet(true)) {
                return;
            }
            if (connection != null) {
                connection.leave();
            }
            scope.inside.decrementAndGet();
            running.decrementAndGet();
        };
        try {
            if (connection != null) {
                connection.enter();
            }
            return new Ticket(admitted ? null : Obstacle.STOPPING, leave);
        } catch (RuntimeException e) {
            stats.databaseAway(e);
            return new Ticket(Obstacle.DATABASE_AWAY, leave);
        }
    }

    public boolean isOpen() {
        return open;
    }

    /** Names the scopes whose reset has begun and not ended. They would skip the records whose keys are still there. */
    public void setResetting(Set<String> scopes) {
        resetting = scopes;
    }

    public boolean isResetting(String scope) {
        return resetting.contains(scope);
    }

    public void stopRecords() {
        takesRecords = false;
    }

    public void open() {
        open = true;
        takesRecords = true;
    }

    public void drain(Duration patience) {
        open = false;
        awaitZero(running, patience);
    }

    private static void awaitZero(AtomicInteger deliveries, Duration patience) {
        long end = System.nanoTime() + patience.toNanos();
        while (deliveries.get() > 0
                && System.nanoTime() - end < 0
                && !Thread.currentThread().isInterrupted()) {
            LockSupport.parkNanos(10_000_000);
        }
    }
}
