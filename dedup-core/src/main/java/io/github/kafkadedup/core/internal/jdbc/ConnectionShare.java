package io.github.kafkadedup.core.internal.jdbc;

import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Bounds how many connections the work of listeners, or that of calls, holds at once. The rest waits here, where no time-out
 * of the pool can turn the wait into a doubt, and a connection stays free for inner transactions and other code.
 */
public final class ConnectionShare {
    private final Semaphore permits;
    private volatile boolean enforced;

    public ConnectionShare(ConnectionPool pool) {
        permits = new Semaphore(pool.share(), true);
    }

    /** Until then, work takes what the pool gives. */
    public void enforce() {
        enforced = true;
    }

    /** One transaction's right to a connection. Any thread may close it. */
    public final class Permit implements AutoCloseable {
        private final AtomicBoolean taken = new AtomicBoolean();

        /** Does nothing if it is taken already. */
        public void take(long patienceSeconds) throws SQLException {
            if (!enforced || taken.get()) {
                return;
            }
            try {
                if (!permits.tryAcquire(patienceSeconds, TimeUnit.SECONDS)) {
                    throw new SQLTransientConnectionException("Other work holds all the connections");
                }
                taken.set(true);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new SQLTransientConnectionException("The wait for a connection was interrupted");
            }
        }

        @Override
        public void close() {
            if (taken.getAndSet(false)) {
                permits.release();
            }
        }
    }
}
