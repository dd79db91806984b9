package io.github.kafkadedup.core.internal.transaction;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Puts a write behind the application's own callbacks, which may still write, send, and add hooks. No commit gets past it. */
final class LastWrite implements Transactions.Observer {
    private final Runnable write;
    private final Runnable rollBack;
    private @Nullable RuntimeException failure;
    private boolean written;

    /** Makes Spring roll back, which it does not after a {@code TransactionException}. */
    private static final class Failed extends RuntimeException {
        Failed(RuntimeException cause) {
            super(null, cause, false, false);
        }
    }

    /** Writes at once where the manager has no callbacks. */
    LastWrite(Runnable write, Runnable rollBack) {
        this.write = write;
        this.rollBack = rollBack;
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            TransactionSynchronizationManager.registerSynchronization(this);
        } else {
            write.run();
        }
    }

    /** Runs the manager's commit, and throws what has really gone wrong. */
    void commit(Runnable commit) {
        try {
            commit.run();
        } catch (Failed rolledBack) {
            throw requireNonNull(failure);
        } catch (RuntimeException e) {
            if (failure != null) {
                throw lostAfter(failure, e);
            }
            // Spring answers a failed commit with a rollback, and reports only that the pool has closed the connection
            // meanwhile. Whatever a server refuses has an SQL state.
            SQLException cause = Failures.find(e, SQLException.class);
            throw cause != null && cause.getSQLState() == null ? new InboxException(e) : e;
        }
    }

    static InboxException lostAfter(Throwable failure, RuntimeException connectionLost) {
        InboxException lost = new InboxException(connectionLost);
        lost.addSuppressed(failure);
        return lost;
    }

    @Override
    public void beforeCommit(boolean readOnly) {
        try {
            write.run();
            written = true;
        } catch (RuntimeException e) {
            failure = e;
            throw new Failed(e);
        }
    }

    /** A callback in front of this one has thrown. Whatever the status says, Spring may not have rolled back, and its clean-up would commit. */
    @Override
    public void afterCompletion(int status) {
        if (!written && failure == null) {
            rollBack.run();
        }
    }
}
