package io.github.kafkadedup.core.internal.engine;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Outcome.Obstacle;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/**
 * Lets deliveries in. It keeps one connection of the pool free for signs of life, and lets a shutdown wait for the
 * attempts that are running, which would otherwise end in doubt.
 */
public final class DeliveryGate {
    private static final int WAIT_SECONDS = 10;

    private final AtomicInteger running = new AtomicInteger();
    private volatile @Nullable Semaphore connections;
    private volatile boolean open = true;
    private volatile boolean takesRecords = true;

    /** A delivery's stay, or what keeps it out. */
    record Ticket(@Nullable Obstacle obstacle, Runnable leave) implements AutoCloseable {
        @Override
        public void close() {
            leave.run();
        }
    }

    public synchronized void keepOneConnectionFree(DataSource dataSource) {
        int size = poolSize(dataSource);
        Assert.state(
                size > 1,
                "EXTERNAL effects and STEPS need a pool of at least two connections: one for the work and one to keep its lease"
                        + " alive. Raise spring.datasource.hikari.maximum-pool-size");
        if (connections == null) {
            connections = new Semaphore(size - 1, true);
        }
    }

    /** Returns {@link Integer#MAX_VALUE} for a pool that does not say. */
    public static int poolSize(DataSource dataSource) {
        boolean hasHikari =
                ClassUtils.isPresent("com.zaxxer.hikari.HikariDataSource", DeliveryGate.class.getClassLoader());
        return hasHikari ? Hikari.poolSize(dataSource) : Integer.MAX_VALUE;
    }

    Ticket enter() {
        running.incrementAndGet();
        Semaphore limit = connections;
        Obstacle obstacle = open ? awaitConnection(limit) : Obstacle.STOPPING;
        AtomicBoolean left = new AtomicBoolean();
        return new Ticket(obstacle, () -> {
            // A time limit may have closed it for a thread that hung.
            if (left.getAndSet(true)) {
                return;
            }
            if (limit != null && obstacle == null) {
                limit.release();
            }
            running.decrementAndGet();
        });
    }

    private static @Nullable Obstacle awaitConnection(@Nullable Semaphore limit) {
        try {
            return limit == null || limit.tryAcquire(WAIT_SECONDS, TimeUnit.SECONDS) ? null : Obstacle.DATABASE_AWAY;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return Obstacle.STOPPING;
        }
    }

    public boolean isOpen() {
        return open;
    }

    public boolean takesRecords() {
        return open && takesRecords;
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
        long end = System.nanoTime() + patience.toNanos();
        while (running.get() > 0
                && System.nanoTime() - end < 0
                && !Thread.currentThread().isInterrupted()) {
            LockSupport.parkNanos(10_000_000);
        }
    }

    private static final class Hikari {
        private Hikari() {}

        static int poolSize(DataSource dataSource) {
            try {
                return dataSource.isWrapperFor(HikariDataSource.class)
                        ? dataSource.unwrap(HikariDataSource.class).getMaximumPoolSize()
                        : Integer.MAX_VALUE;
            } catch (SQLException | UnsupportedOperationException cannotBeUnwrapped) {
                return Integer.MAX_VALUE;
            }
        }
    }
}
