package io.github.kafkadedup.core.internal.jdbc;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.spi.Threads;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Passes a connection from one transaction to the next with auto-commit still off. On MySQL and MariaDB, switching it off
 * and on again takes two round trips. Every 50 ms all connections go back, so that the pool can retire them.
 */
@SuppressWarnings("ReferenceEquality")
public final class ConnectionReuse {
    private static final Logger LOG = LoggerFactory.getLogger(ConnectionReuse.class);
    private static final ThreadFactory THREADS = Threads.daemons("dedup-connections-");
    private static final Executor AFTER_A_PERIOD = CompletableFuture.delayedExecutor(
            50, TimeUnit.MILLISECONDS, task -> THREADS.newThread(task).start());

    private final HikariDataSource pool;
    // Each period has its own.
    private @Nullable Deque<Connection> waiting;

    ConnectionReuse(HikariDataSource pool) {
        this.pool = pool;
    }

    /** One transaction's connection, with auto-commit off. */
    final class Loan {
        final Connection connection;
        private final Deque<Connection> period;

        private Loan(Connection connection, Deque<Connection> period) {
            this.connection = connection;
            this.period = period;
        }

        /** Only a connection that is as the pool would hand it out, but for auto-commit, may be kept. */
        void end(boolean mayBeKept) {
            if (!(mayBeKept && poolHasRoom() && keep())) {
                giveBack(connection);
            }
        }

        private boolean keep() {
            synchronized (ConnectionReuse.this) {
                return period == waiting && period.offerFirst(connection);
            }
        }
    }

    Loan borrow() throws SQLException {
        Deque<Connection> period;
        Connection kept;
        synchronized (this) {
            if (waiting == null) {
                waiting = new ArrayDeque<>();
                AFTER_A_PERIOD.execute(this::giveAllBack);
            }
            period = waiting;
            kept = period.pollFirst();
        }
        return new Loan(kept != null ? kept : fromPool(), period);
    }

    private Connection fromPool() throws SQLException {
        Connection connection = pool.getConnection();
        try {
            connection.setAutoCommit(false);
            return connection;
        } catch (SQLException | RuntimeException e) {
            giveBack(connection);
            throw e;
        }
    }

    /** Nobody should wait for the last connection while it lies here. */
    private boolean poolHasRoom() {
        return pool.getHikariPoolMXBean().getActiveConnections() < pool.getMaximumPoolSize();
    }

    /** Ends the period. A connection that is in use goes back when its transaction ends. */
    public void giveAllBack() {
        List<Connection> all;
        synchronized (this) {
            all = waiting == null ? List.of() : List.copyOf(waiting);
            waiting = null;
        }
        all.forEach(ConnectionReuse::giveBack);
    }

    /** The switch commits what a callback wrote after the commit, as it does under Spring. The pool would roll that back. */
    private static void giveBack(Connection connection) {
        try (connection) {
            connection.setAutoCommit(true);
        } catch (SQLException | RuntimeException e) {
            LOG.debug("A connection could not be reset", e);
        }
    }
}
