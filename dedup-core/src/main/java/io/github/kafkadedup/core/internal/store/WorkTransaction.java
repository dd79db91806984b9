package io.github.kafkadedup.core.internal.store;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.spi.Failures;
import java.sql.SQLException;
import java.util.Optional;
import javax.sql.DataSource;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The application's transaction, which the work and the record of its success share. */
public record WorkTransaction(Database database, PlatformTransactionManager manager, TransactionDefinition definition) {

    public interface Body<T> {
        T run(Tables tables, TransactionStatus status) throws Throwable;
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
                ? Optional.of(bound())
                : Optional.empty();
    }

    private Tables bound() {
        ConnectionHolder holder =
                (ConnectionHolder) requireNonNull(TransactionSynchronizationManager.getResource(database.dataSource()));
        return new Tables(new Session(holder.getConnection(), database));
    }

    public boolean isOpenOnThisThread() {
        return TransactionSynchronizationManager.isActualTransactionActive()
                && TransactionSynchronizationManager.hasResource(database.dataSource());
    }

    public <T> T run(Body<T> body) throws Throwable {
        TransactionStatus status = manager.getTransaction(definition);
        T result;
        try {
            result = body.run(bound(), status);
            if (status.isRollbackOnly()) {
                throw new UnexpectedRollbackException("The transaction was marked rollback-only");
            }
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
