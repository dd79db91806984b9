package io.github.kafkadedup.core.internal.transaction;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.ConnectionPool;
import io.github.kafkadedup.core.internal.jdbc.ConnectionReuse;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Failures;
import java.sql.SQLException;
import java.util.Optional;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * The application's transaction, which the work and the record of its success share.
 *
 * @param callsOutside whether the work makes outside calls, during which it should hold no connection
 */
public record WorkTransaction(
        Database database,
        PlatformTransactionManager manager,
        TransactionDefinition definition,
        boolean callsOutside,
        ConnectionBudget.Account connections,
        AfterCommitHooks hooks) {
    private static final int WAIT_SECONDS = 10;

    public interface Body<T> {
        T run(OpenTransaction transaction) throws Throwable;
    }

    /** A callback of the library's, which does not keep the last write from going with the commit. */
    public interface Passive extends TransactionSynchronization {}

    /** Tells whether a transaction takes its connection only at its first statement. */
    public static boolean canWaitForFirstStatement(PlatformTransactionManager manager, ConnectionPool pool) {
        return manager instanceof DataSourceTransactionManager || pool.lazy();
    }

    /** Tells whether a last write can go with the commit. A subclass of the manager, a listener or a callback may do more there. */
    private boolean hasNothingLeftToDo() {
        return database.dialect().canCommitWithStatement()
                && (manager.getClass() == JdbcTransactionManager.class
                        || manager.getClass() == DataSourceTransactionManager.class)
                && ((DataSourceTransactionManager) manager)
                        .getTransactionExecutionListeners()
                        .isEmpty()
                && TransactionSynchronizationManager.isSynchronizationActive()
                && TransactionSynchronizationManager.getSynchronizations().stream()
                        .allMatch(Passive.class::isInstance);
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

    /**
     * Returns the tables in a transaction that the work has begun beside its own, unless that is over. A Kafka transaction
     * inside that one turns both of Spring's flags off. Its own end turns off only the one for callbacks.
     */
    public Optional<Tables> inInnerTransaction() {
        boolean isOpen = TransactionSynchronizationManager.isActualTransactionActive()
                == TransactionSynchronizationManager.isSynchronizationActive();
        return isOpen
                        && TransactionSynchronizationManager.getResource(database.dataSource())
                                instanceof ConnectionHolder holder
                ? Optional.of(new Tables(Session.ofWork(holder.getConnection(), database)))
                : Optional.empty();
    }

    public boolean isOpenOnThisThread() {
        return TransactionSynchronizationManager.isActualTransactionActive()
                && TransactionSynchronizationManager.hasResource(database.dataSource());
    }

    public <T> T run(Body<T> body) throws Throwable {
        boolean isLazy = manager instanceof DataSourceTransactionManager
                && !TransactionSynchronizationManager.hasResource(database.dataSource());
        // A kept connection would lie idle through the next outside call. Where a transaction begins in the same round
        // trip
        // as its first statement, there is nothing to save.
        ConnectionReuse reuse = callsOutside || database.dialect().canCommitWithStatement()
                ? null
                : database.pool().reuse();
        ConnectionWatch watch = new ConnectionWatch();
        try (ConnectionBudget.Permit permit = connections.permit()) {
            if (!callsOutside || !canWaitForFirstStatement(manager, database.pool())) {
                take(permit);
            }
            try (LazyConnection lazy = isLazy
                    ? new LazyConnection(database, definition.getIsolationLevel(), permit, reuse, watch)
                    : null) {
                return run(body, permit, watch, lazy);
            }
        }
    }

    private static void take(ConnectionBudget.Permit permit) {
        try {
            permit.take(WAIT_SECONDS);
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }

    private <T> T run(
            Body<T> body, ConnectionBudget.Permit permit, ConnectionWatch watch, @Nullable LazyConnection lazy)
            throws Throwable {
        TransactionStatus status = manager.getTransaction(definition);
        OpenTransaction open = null;
        try (RollbackCause cause = new RollbackCause(status)) {
            T result;
            LastWrite last;
            try {
                open = new OpenTransaction(this, status, permit, watch, lazy);
                result = body.run(open);
                cause.throwIfRollbackOnly();
                watch.beforeCommit(() -> {});
                last = new LastWrite(this, open, cause);
            } catch (Throwable failure) {
                try {
                    manager.rollback(status);
                } catch (RuntimeException connectionLost) {
                    throw lostAfter(failure, connectionLost);
                }
                throw failure;
            }
            commit(status, last);
            return result;
        } finally {
            if (open != null) {
                open.close();
            }
        }
    }

    private static InboxException lostAfter(Throwable failure, RuntimeException connectionLost) {
        InboxException lost = new InboxException(connectionLost);
        lost.addSuppressed(failure);
        return lost;
    }

    private void commit(TransactionStatus status, LastWrite last) {
        try {
            manager.commit(status);
        } catch (LastWrite.Failed rolledBack) {
            throw requireNonNull(last.failure);
        } catch (RuntimeException e) {
            if (last.failure != null) {
                throw lostAfter(last.failure, e);
            }
            // Spring answers a failed commit with a rollback, and reports only that the pool has closed the connection
            // meanwhile. Whatever a server refuses has an SQL state.
            SQLException cause = Failures.find(e, SQLException.class);
            throw cause != null && cause.getSQLState() == null ? new InboxException(e) : e;
        }
    }

    /** Comes behind the application's own callbacks, which may still write, send, and add hooks. */
    private static final class LastWrite implements Passive {
        private final OpenTransaction open;
        private final Runnable write;
        private @Nullable RuntimeException failure;
        private boolean written;

        /** Makes Spring roll back, which it does not after a {@code TransactionException}. */
        private static final class Failed extends RuntimeException {
            Failed(RuntimeException cause) {
                super(null, cause, false, false);
            }
        }

        LastWrite(WorkTransaction owner, OpenTransaction open, RollbackCause cause) {
            this.open = open;
            write = () -> {
                // Spring has looked before the callbacks, and would look again only after the commit.
                cause.throwIfRollbackOnly();
                open.writeLast(owner::hasNothingLeftToDo);
                written = true;
            };
            if (TransactionSynchronizationManager.isSynchronizationActive()) {
                TransactionSynchronizationManager.registerSynchronization(this);
            } else {
                write.run();
            }
        }

        @Override
        public void beforeCommit(boolean readOnly) {
            try {
                write.run();
            } catch (RuntimeException e) {
                failure = e;
                throw new Failed(e);
            }
        }

        /** A callback in front of this one has thrown. Whatever the status says, Spring may not have rolled back, and its clean-up would commit. */
        @Override
        public void afterCompletion(int status) {
            if (!written && failure == null) {
                open.rollBack();
            }
        }
    }
}
