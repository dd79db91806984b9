package io.github.kafkadedup.core.internal.transaction;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.jdbc.StatementWatchdog;
import java.lang.reflect.UndeclaredThrowableException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.ConnectionProxy;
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
    private final WorkConnection work;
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
     *
     * @param reuse where the connection comes from and goes to, or null for the pool itself
     */
    LazyConnection(WorkConnection work, int isolation, @Nullable ConnectionReuse reuse) {
        this.work = work;
        this.reuse = reuse;
        this.database = work.database();
        this.isolation = isolation;
        this.watch = work.watch();
        LazyConnectionDataSourceProxy lazy = new LazyConnectionDataSourceProxy();
        // Spring leaves auto-commit alone if it finds it off.
        lazy.setDefaultAutoCommit(reuse == null && database.pool().autoCommit());
        lazy.setDefaultTransactionIsolation(database.pool().isolation());
        lazy.setTargetDataSource(new DelegatingDataSource(work.source()) {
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
        TransactionSynchronizationManager.bindResource(work.source(), new ConnectionHolder(proxy));
    }

    void connect() {
        try {
            ((ConnectionProxy) proxy).getTargetConnection();
        } catch (UndeclaredThrowableException e) {
            throw new InboxException(e);
        }
    }

    /** Has a statement run as the transaction's first, if it ever has one. */
    void beginWith(Consumer<Session> statement) {
        first = statement;
    }

    private Connection fetch() throws SQLException {
        // The work may have made its call by now, so giving up would mean a doubt.
        work.permit().take(Long.MAX_VALUE);
        loan = reuse == null ? null : reuse.borrow();
        Connection connection;
        try (StatementWatchdog.Wait limited = database.limitWait()) {
            connection = loan != null ? loan.connection : work.source().getConnection();
        }
        try {
            register(connection);
            work.requireRightDatabase(connection);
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
        TransactionSynchronizationManager.unbindResource(work.source());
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
