package io.github.kafkadedup.core.internal.transaction;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.support.JdbcUtils;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * A connection that leaves the pool only at its first statement. It is bound to this thread until it is closed, and Spring's
 * JDBC transaction manager takes a connection that it finds there instead of borrowing one.
 */
final class LazyConnection implements AutoCloseable {
    private final Database database;
    private final int isolation;
    private final ConnectionBudget.Permit permit;
    private final @Nullable ConnectionReuse reuse;
    private final ConnectionWatch watch;
    private final Connection proxy;
    private @Nullable Consumer<Session> first;
    private @Nullable Connection fetched;
    private ConnectionReuse.@Nullable Loan loan;
    private boolean aborted;

    /**
     * Binds one to this thread.
     *
     * @param isolation the transaction's level
     * @param permit is taken before the connection leaves the pool
     * @param reuse where the connection comes from and goes to, or null for the pool itself
     */
    LazyConnection(
            Database database,
            int isolation,
            ConnectionBudget.Permit permit,
            @Nullable ConnectionReuse reuse,
            ConnectionWatch watch) {
        this.reuse = reuse;
        this.database = database;
        this.isolation = isolation;
        this.permit = permit;
        this.watch = watch;
        LazyConnectionDataSourceProxy lazy = new LazyConnectionDataSourceProxy();
        // Spring leaves auto-commit alone if it finds it off.
        lazy.setDefaultAutoCommit(reuse == null && database.pool().autoCommit());
        lazy.setDefaultTransactionIsolation(database.pool().isolation());
        lazy.setTargetDataSource(new DelegatingDataSource(database.dataSource()) {
            @Override
            public Connection getConnection() throws SQLException {
                return fetch();
            }
        });
        try {
            proxy = lazy.getConnection();
        } catch (SQLException e) {
            throw new InboxException(e);
        }
        TransactionSynchronizationManager.bindResource(database.dataSource(), new ConnectionHolder(proxy));
    }

    /** Has a statement run as the transaction's first, if it ever has one. */
    void beginWith(Consumer<Session> statement) {
        first = statement;
    }

    private Connection fetch() throws SQLException {
        // The work may have made its call by now, so giving up would mean a doubt.
        permit.take(Long.MAX_VALUE);
        loan = reuse == null ? null : reuse.borrow();
        Connection connection =
                loan != null ? loan.connection : database.dataSource().getConnection();
        try {
            register(connection);
            if (first != null) {
                // The proxy sets these too, but only after this method, when the transaction has begun.
                if (isolation != TransactionDefinition.ISOLATION_DEFAULT) {
                    connection.setTransactionIsolation(isolation);
                }
                connection.setAutoCommit(false);
                first.accept(Session.ofWork(connection, database));
            }
            return watch.around(connection);
        } catch (SQLException | RuntimeException e) {
            JdbcUtils.closeConnection(connection);
            throw e;
        }
    }

    private synchronized void register(Connection connection) throws SQLException {
        if (aborted) {
            throw new SQLException("The transaction has been ended", "08003");
        }
        fetched = connection;
    }

    /** Ends the transaction from another thread, or keeps it from beginning. */
    synchronized void abort() {
        aborted = true;
        if (fetched != null) {
            new Session(fetched, database).abort();
        }
    }

    @Override
    public void close() {
        TransactionSynchronizationManager.unbindResource(database.dataSource());
        if (loan != null) {
            boolean leftClean = watch.end();
            loan.end(letGo() && leftClean);
        }
        JdbcUtils.closeConnection(proxy);
    }

    /** An abort that comes after this must not hit the next transaction. Tells whether none has come before. */
    private synchronized boolean letGo() {
        fetched = null;
        return !aborted;
    }
}
