package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.support.JdbcUtils;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * A connection that leaves the pool only at its first statement. It is bound to this thread until it is closed, and
 * Spring's JDBC transaction manager takes a connection that it finds there instead of borrowing one.
 */
public final class LazyConnection implements AutoCloseable {
    private final Database database;
    private final int isolation;
    private final ConnectionShare.Permit permit;
    private final @Nullable ConnectionReuse reuse;
    private final Connection proxy;
    private @Nullable ErrorWatch watch;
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
    public LazyConnection(
            Database database, int isolation, ConnectionShare.Permit permit, @Nullable ConnectionReuse reuse) {
        this.reuse = reuse;
        this.database = database;
        this.isolation = isolation;
        this.permit = permit;
        this.watch = reuse == null ? null : new ErrorWatch();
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
    public void beginWith(@Nullable Consumer<Session> statement) {
        first = statement;
    }

    /** Called before the first statement. Returns what tells later whether the transaction is certain not to have ended. */
    public BooleanSupplier watchForErrors() {
        if (watch == null && fetched == null) {
            watch = new ErrorWatch();
        }
        return watch == null ? () -> false : watch::sawOnlySuccess;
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
                first.accept(new Session(connection, database));
            }
            return watch == null ? connection : watch.around(connection);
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
    public synchronized void abort() {
        aborted = true;
        if (fetched != null) {
            new Session(fetched, database).abort();
        }
    }

    @Override
    public void close() {
        TransactionSynchronizationManager.unbindResource(database.dataSource());
        if (loan != null) {
            boolean leftClean = requireNonNull(watch).end();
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
