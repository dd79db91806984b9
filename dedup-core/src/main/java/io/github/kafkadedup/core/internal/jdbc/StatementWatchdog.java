package io.github.kafkadedup.core.internal.jdbc;

import io.github.kafkadedup.core.spi.Threads;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Ends statements that run past their time. PostgreSQL's driver can cancel one too, but wakes a timer thread for each,
 * which a claim is too short to afford, and waits for ever if a proxy drops the request. This looks four times a
 * second, while there is anything to look at.
 */
final class StatementWatchdog {
    private static final Logger LOG = LoggerFactory.getLogger(StatementWatchdog.class);
    private static final ThreadFactory THREADS = Threads.daemons("dedup-watchdog-");
    private static final Executor SOON =
            CompletableFuture.delayedExecutor(250, TimeUnit.MILLISECONDS, StatementWatchdog::start);
    private static final long GRACE = TimeUnit.SECONDS.toNanos(3);
    private static final Set<Watch> WATCHED = ConcurrentHashMap.newKeySet();
    private static final AtomicBoolean LOOKING = new AtomicBoolean();

    private StatementWatchdog() {}

    /** One running statement. */
    static final class Watch implements AutoCloseable {
        private final @Nullable Statement toCancel;
        private final Connection connection;
        private final long deadline;
        private final Runnable beforeAbort;
        private final AtomicBoolean aborting = new AtomicBoolean();

        private Watch(@Nullable Statement toCancel, Connection connection, int seconds, Runnable beforeAbort) {
            this.toCancel = toCancel;
            this.connection = connection;
            this.deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
            this.beforeAbort = beforeAbort;
        }

        private void enforce() throws SQLException {
            long overdue = System.nanoTime() - deadline;
            if (overdue > GRACE && aborting.compareAndSet(false, true)) {
                abort();
            } else if (overdue > 0 && toCancel != null) {
                // The driver cancels nothing if the statement has ended meanwhile.
                toCancel.cancel();
            }
        }

        /** Excludes {@link #close}: a statement that ends now would return its connection to the pool's next user. */
        private synchronized void abort() throws SQLException {
            if (WATCHED.remove(this)) {
                beforeAbort.run();
                connection.abort(Runnable::run);
            }
        }

        @Override
        public synchronized void close() {
            WATCHED.remove(this);
        }
    }

    /** Cancels the statement, if one is given, after that time. If it still runs a little later, cuts its connection. */
    static Watch watch(@Nullable Statement toCancel, Connection connection, int seconds, Runnable beforeAbort) {
        Watch watch = new Watch(toCancel, connection, seconds, beforeAbort);
        WATCHED.add(watch);
        lookSoon();
        return watch;
    }

    private static void start(Runnable look) {
        if (!Threads.tryToStart(THREADS.newThread(look)::start)) {
            SOON.execute(look);
        }
    }

    private static void lookSoon() {
        if (!LOOKING.get() && LOOKING.compareAndSet(false, true)) {
            SOON.execute(StatementWatchdog::look);
        }
    }

    /** Each look has a thread of its own, so a cancel request that hangs holds up no other. */
    private static void look() {
        LOOKING.set(false);
        if (!WATCHED.isEmpty()) {
            lookSoon();
        }
        for (Watch watch : WATCHED) {
            try {
                watch.enforce();
            } catch (SQLException e) {
                LOG.debug("A statement could not be ended", e);
            }
        }
    }
}
