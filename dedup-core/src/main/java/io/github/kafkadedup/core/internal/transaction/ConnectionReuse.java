package io.github.kafkadedup.core.internal.transaction;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.StatementWatchdog;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Passes a connection from one transaction to the next with auto-commit still off. On MySQL and MariaDB, switching it off
 * and on again takes two round trips. Every 50 ms all connections go back, so that the pool can retire them.
 */
@SuppressWarnings("ReferenceEquality")
final class ConnectionReuse {
    private static final Logger LOG = LoggerFactory.getLogger(ConnectionReuse.class);
    private static final Duration PERIOD = Duration.ofMillis(50);

    private final HikariDataSource pool;
    private final StatementWatchdog watchdog;
    private final Scheduler scheduler;
    // Each period has its own.
    private @Nullable Deque<Connection> waiting;

    ConnectionReuse(Database database, Scheduler scheduler) {
        this.pool = (HikariDataSource) database.dataSource();
        this.watchdog = database.watchdog();
        this.scheduler = scheduler;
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
                giveBack(connection, null);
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
                scheduler.after(PERIOD, this::giveAllBack);
                waiting = new ArrayDeque<>();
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
            giveBack(connection, null);
            throw e;
        }
    }

    /** Nobody should wait for the last connection while it lies here. */
    private boolean poolHasRoom() {
        return pool.getHikariPoolMXBean().getActiveConnections() < pool.getMaximumPoolSize();
    }

    /** Ends the period. A connection that is in use goes back when its transaction ends. */
    void giveAllBack() {
        List<Connection> all;
        synchronized (this) {
            all = waiting == null ? List.of() : List.copyOf(waiting);
            waiting = null;
        }
        // All have their time limit from now, so that a server which has gone silent does not hold them one after
        // another.
        var watched = new IdentityHashMap<Connection, StatementWatchdog.Watch>();
        all.forEach(connection -> watched.put(connection, watchdog.watch(null, connection, 1)));
        watched.forEach(ConnectionReuse::giveBack);
    }

    /** The switch commits what a callback wrote after the commit, as it does under Spring. The pool would roll that back. */
    private static void giveBack(Connection connection, StatementWatchdog.@Nullable Watch watch) {
        try (connection;
                watch) {
            connection.setAutoCommit(true);
        } catch (SQLException | RuntimeException e) {
            LOG.debug("A connection could not be reset", e);
        }
    }
}
