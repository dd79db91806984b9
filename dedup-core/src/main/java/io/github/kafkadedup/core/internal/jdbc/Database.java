package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.function.Function;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * The inbox's database. Its short transactions borrow a connection directly, so they neither join nor disturb one that
 * Spring has bound to the thread, and they work whether or not the pool commits by itself.
 */
public final class Database {
    private static final long DISTRUST_OF_CANCELS = Duration.ofMinutes(10).toNanos();

    private final DataSource dataSource;
    private final String product;
    private final Dialect dialect;
    private final Statements statements;
    private volatile @Nullable Long cancelDroppedAt;

    public Database(DataSource given) {
        dataSource = given instanceof TransactionAwareDataSourceProxy proxy
                ? requireNonNull(proxy.getTargetDataSource())
                : given;
        try (Connection connection = dataSource.getConnection()) {
            product = connection.getMetaData().getDatabaseProductName();
        } catch (SQLException e) {
            throw new InboxException(e);
        }
        dialect = Dialects.of(product);
        statements = new Statements(dialect);
    }

    public DataSource dataSource() {
        return dataSource;
    }

    public Dialect dialect() {
        return dialect;
    }

    public String product() {
        return product;
    }

    Statements statements() {
        return statements;
    }

    void noteDroppedCancel() {
        cancelDroppedAt = System.nanoTime();
    }

    /**
     * Tells whether the server has to bound lock waits itself. Cutting the connection ends our wait but not the
     * server's, so each further try would leave one more backend behind.
     */
    boolean dropsCancelRequests() {
        Long dropped = cancelDroppedAt;
        return dropped != null && System.nanoTime() - dropped < DISTRUST_OF_CANCELS;
    }

    /** Runs a query that gives one piece of text. */
    public String text(String sql) {
        return new Session(null, this).one(sql, (row, n) -> row.getString(1));
    }

    public <T> T borrow(boolean atomic, Function<Session, T> work) {
        try (Connection connection = dataSource.getConnection()) {
            return run(connection, atomic, work);
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }

    /** As {@link #borrow}, but uses the connection of this thread's transaction if nothing has been sent in that yet. */
    public <T> T borrowOrUseIdle(boolean atomic, Function<Session, T> work) {
        try {
            Connection idle = idleOnThisThread();
            if (idle == null) {
                return borrow(atomic, work);
            }
            idle.setAutoCommit(true);
            try {
                return run(idle, atomic, work);
            } finally {
                if (!idle.isClosed()) {
                    idle.setAutoCommit(false);
                }
            }
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }

    private @Nullable Connection idleOnThisThread() throws SQLException {
        if (TransactionSynchronizationManager.isActualTransactionActive()
                && !TransactionSynchronizationManager.isCurrentTransactionReadOnly()
                && TransactionSynchronizationManager.getResource(dataSource) instanceof ConnectionHolder holder
                && holder.getConnectionHandle() != null) {
            Connection bound = holder.getConnection();
            return !bound.isClosed() && dialect.isIdle(bound) && !bound.getAutoCommit() ? bound : null;
        }
        return null;
    }

    private <T> T run(Connection connection, boolean atomic, Function<Session, T> work) throws SQLException {
        boolean autoCommit = connection.getAutoCommit();
        if (autoCommit && !atomic) {
            return work.apply(new Session(connection, this));
        }
        connection.setAutoCommit(false);
        T result;
        try {
            result = work.apply(new Session(connection, this));
            connection.commit();
            dialect.requireDurable(connection::getWarnings);
        } catch (SQLException | RuntimeException | Error e) {
            try {
                connection.rollback();
                connection.setAutoCommit(autoCommit);
            } catch (SQLException connectionLost) {
                // The first failure says why; this one says only that the connection is closed.
                if (!(e instanceof SQLException || e instanceof InboxException)) {
                    throw connectionLost;
                }
            }
            throw e;
        }
        connection.setAutoCommit(autoCommit);
        return result;
    }
}
