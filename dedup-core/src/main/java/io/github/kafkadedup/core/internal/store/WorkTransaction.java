package io.github.kafkadedup.core.internal.store;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.ConnectionPool;
import io.github.kafkadedup.core.internal.jdbc.ConnectionReuse;
import io.github.kafkadedup.core.internal.jdbc.ConnectionShare;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.LazyConnection;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.spi.Failures;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * The application's transaction, which the work and the record of its success share.
 *
 * @param callsOutside whether the work makes outside calls, during which it should hold no connection
 *
 */
public record WorkTransaction(
        Database database,
        PlatformTransactionManager manager,
        TransactionDefinition definition,
        boolean callsOutside,
        ConnectionShare share) {
    private static final int WAIT_SECONDS = 10;

    public interface Body<T> {
        T run(OpenTransaction transaction) throws Throwable;
    }

    /** A callback that can neither write nor object before the commit. */
    public interface Passive extends TransactionSynchronization {}

    /** Tells whether a transaction takes its connection only at its first statement. */
    public static boolean canWaitForFirstStatement(PlatformTransactionManager manager, ConnectionPool pool) {
        return manager instanceof DataSourceTransactionManager || pool.lazy();
    }

    /** Tells whether a {@linkplain OpenTransaction#endWith last write} can go with the commit, unless the work leaves callbacks. */
    public boolean canCommitWithLastWrite() {
        // A subclass, or a listener, may do more at a commit.
        return database.dialect().canCommitWithStatement()
                && (manager.getClass() == JdbcTransactionManager.class
                        || manager.getClass() == DataSourceTransactionManager.class)
                && ((DataSourceTransactionManager) manager)
                        .getTransactionExecutionListeners()
                        .isEmpty();
    }

    private boolean hasNothingLeftToDo() {
        return canCommitWithLastWrite()
                && TransactionSynchronizationManager.isSynchronizationActive()
                && isPassive(TransactionSynchronizationManager.getSynchronizations());
    }

    private static boolean isPassive(List<TransactionSynchronization> callbacks) {
        return callbacks.size() == 1 && callbacks.get(0) instanceof Passive;
    }

    /** Tells by trying whether the manager's transactions cover the data source. */
    public static boolean covers(PlatformTransactionManager manager, DataSource dataSource) {
        TransactionStatus status = manager.getTransaction(TransactionDefinition.withDefaults());
        try {
            return TransactionSynchronizationManager.hasResource(dataSource);
        } finally {
            manager.rollback(status);
        }
    }

    /** Returns the tables on the connection of this thread's transaction, whoever's that is, if it can write to them. */
    public Optional<Tables> onThisThread() {
        return isOpenOnThisThread() && !TransactionSynchronizationManager.isCurrentTransactionReadOnly()
                ? Optional.of(new Tables(new Session(holder().getConnection(), database)))
                : Optional.empty();
    }

    private ConnectionHolder holder() {
        return (ConnectionHolder) requireNonNull(TransactionSynchronizationManager.getResource(database.dataSource()));
    }

    public boolean isOpenOnThisThread() {
        return TransactionSynchronizationManager.isActualTransactionActive()
                && TransactionSynchronizationManager.hasResource(database.dataSource());
    }

    public <T> T run(Body<T> body) throws Throwable {
        // Only such a connection can be watched for errors.
        boolean isLazy = (callsOutside || database.dialect().restartsAfterDeadlock())
                && manager instanceof DataSourceTransactionManager
                && !TransactionSynchronizationManager.hasResource(database.dataSource());
        try (ConnectionShare.Permit permit = share.new Permit()) {
            if (!callsOutside || !canWaitForFirstStatement(manager, database.pool())) {
                take(permit);
            }
            // A kept connection would lie idle through the next outside call.
            ConnectionReuse reuse = callsOutside ? null : database.pool().reuse();
            try (LazyConnection lazy =
                    isLazy ? new LazyConnection(database, definition.getIsolationLevel(), permit, reuse) : null) {
                return run(body, lazy, permit);
            }
        }
    }

    private static void take(ConnectionShare.Permit permit) {
        try {
            permit.take(WAIT_SECONDS);
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }

    private <T> T run(Body<T> body, @Nullable LazyConnection lazy, ConnectionShare.Permit permit) throws Throwable {
        TransactionStatus status = manager.getTransaction(definition);
        T result;
        try {
            OpenTransaction open = new OpenTransaction(database, status, holder(), lazy, permit);
            result = body.run(open);
            if (status.isRollbackOnly()) {
                throw new UnexpectedRollbackException("The transaction was marked rollback-only");
            }
            open.writeLast(this::hasNothingLeftToDo);
        } catch (Throwable failure) {
            try {
                manager.rollback(status);
            } catch (RuntimeException connectionLost) {
                InboxException lost = new InboxException(connectionLost);
                lost.addSuppressed(failure);
                throw lost;
            }
            throw failure;
        }
        try {
            manager.commit(status);
        } catch (RuntimeException e) {
            // Spring answers a failed commit with a rollback, and reports only that the pool has closed the connection
            // meanwhile. Whatever a server refuses has an SQL state.
            SQLException cause = Failures.find(e, SQLException.class);
            throw cause != null && cause.getSQLState() == null ? new InboxException(e) : e;
        }
        return result;
    }
}
