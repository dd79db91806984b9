package io.github.kafkadedup.core.internal.jdbc;

import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Ends one database's statements that run past their time. PostgreSQL's driver can cancel one too, but waits for ever if a
 * proxy drops the request. This looks four times a second, while there is anything to look at.
 */
public final class StatementWatchdog {
    private static final Logger LOG = LoggerFactory.getLogger(StatementWatchdog.class);
    private static final Duration BETWEEN_LOOKS = Duration.ofMillis(250);
    private static final Duration GRACE = Duration.ofSeconds(3);
    private static final Duration DISTRUST_OF_CANCELS = Duration.ofMinutes(10);

    private static final Duration TO_CONNECT = Duration.ofSeconds(1);

    private final Scheduler scheduler;
    private final Set<Wait> waits = ConcurrentHashMap.newKeySet();
    private final Set<Watch> watched = ConcurrentHashMap.newKeySet();
    private final AtomicBoolean looking = new AtomicBoolean();
    private volatile Moment trustsCancelsFrom = Moment.now();

    StatementWatchdog(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    /** One running statement. */
    public final class Watch implements AutoCloseable {
        private final @Nullable Statement toCancel;
        private final Connection connection;
        private final Moment deadline;
        private final AtomicBoolean aborting = new AtomicBoolean();

        private Watch(@Nullable Statement toCancel, Connection connection, int seconds) {
            this.toCancel = toCancel;
            this.connection = connection;
            this.deadline = Moment.in(Duration.ofSeconds(seconds));
        }

        private void enforce() throws SQLException {
            if (deadline.isOlderThan(GRACE) && aborting.compareAndSet(false, true)) {
                abort();
            } else if (deadline.hasCome() && toCancel != null) {
                // The driver cancels nothing if the statement has ended meanwhile.
                toCancel.cancel();
            }
        }

        /** Excludes {@link #close}: a statement that ends now would return its connection to the pool's next user. */
        private synchronized void abort() throws SQLException {
            if (watched.remove(this)) {
                if (toCancel != null) {
                    trustsCancelsFrom = Moment.in(DISTRUST_OF_CANCELS);
                }
                connection.abort(Runnable::run);
            }
        }

        @Override
        public synchronized void close() {
            watched.remove(this);
        }
    }

    /** One thread's wait for a connection. */
    public final class Wait implements AutoCloseable {
        private final Thread thread = Thread.currentThread();
        private final Moment deadline = Moment.in(TO_CONNECT);
        private final BooleanSupplier isHopeless;
        private boolean interrupted;

        private Wait(BooleanSupplier isHopeless) {
            this.isHopeless = isHopeless;
        }

        private synchronized void enforce() {
            if (deadline.hasCome() && isHopeless.getAsBoolean() && waits.remove(this)) {
                interrupted = true;
                thread.interrupt();
            }
        }

        @Override
        public synchronized void close() {
            waits.remove(this);
            if (interrupted) {
                Thread.interrupted();
            }
        }
    }

    /** Interrupts this thread if it still waits after a second, and the wait is hopeless. */
    Wait watchWait(BooleanSupplier isHopeless) {
        Wait wait = new Wait(isHopeless);
        waits.add(wait);
        lookSoon();
        return wait;
    }

    /** Cancels the statement, if one is given, after that time. If it still runs a little later, cuts its connection. */
    public Watch watch(@Nullable Statement toCancel, Connection connection, int seconds) {
        Watch watch = new Watch(toCancel, connection, seconds);
        watched.add(watch);
        lookSoon();
        return watch;
    }

    /**
     * Tells whether the server has to bound lock waits itself. Cutting the connection ends our wait but not the
     * server's, so each further try would leave one more backend behind.
     */
    boolean cancelsAreDropped() {
        return !trustsCancelsFrom.hasCome();
    }

    private void lookSoon() {
        if (!looking.get() && looking.compareAndSet(false, true)) {
            scheduler.after(BETWEEN_LOOKS, this::look);
        }
    }

    /** The next look is arranged first, so a cancel request that hangs holds up no other. */
    private void look() {
        looking.set(false);
        if (!watched.isEmpty() || !waits.isEmpty()) {
            lookSoon();
        }
        waits.forEach(Wait::enforce);
        for (Watch watch : watched) {
            try {
                watch.enforce();
            } catch (SQLException e) {
                LOG.debug("A statement could not be ended", e);
            }
        }
    }
}
