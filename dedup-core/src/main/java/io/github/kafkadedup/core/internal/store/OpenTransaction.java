package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.ConnectionShare;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.LazyConnection;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.SimpleConnectionHandle;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The work's transaction while it runs. */
public final class OpenTransaction {
    private final Database database;
    private final TransactionStatus status;
    private final ConnectionHolder holder;
    private final Tables tables;
    private final @Nullable LazyConnection lazy;
    private final ConnectionShare.Permit permit;
    private boolean startIsMarked;
    private @Nullable Consumer<Tables> lastWrite;

    OpenTransaction(
            Database database,
            TransactionStatus status,
            ConnectionHolder holder,
            @Nullable LazyConnection lazy,
            ConnectionShare.Permit permit) {
        this.permit = permit;
        this.database = database;
        this.status = status;
        this.holder = holder;
        this.tables = new Tables(new Session(holder.getConnection(), database));
        this.lazy = lazy;
    }

    public Tables tables() {
        return tables;
    }

    /** Has JPA write what it has kept back. */
    public void flush() {
        status.flush();
    }

    /** Ends the transaction from another thread. */
    public void abort() {
        if (lazy != null) {
            lazy.abort();
        } else {
            tables.session().abort();
        }
        permit.close();
    }

    /**
     * Where a transaction begins anew after a deadlock, work that swallowed the error would seem whole. A savepoint is gone
     * by then. It is set just before the work's first statement, so that it takes no connection any earlier.
     */
    public void markStart() {
        if (!database.dialect().restartsAfterDeadlock()) {
            return;
        }
        if (lazy != null) {
            lazy.beginWith(this::mark);
        } else if (database.pool().lazy() && !(holder.getConnectionHandle() instanceof SimpleConnectionHandle)) {
            markAtFirstUseBesideJpa();
        } else {
            mark(tables.session());
        }
    }

    /** JPA dooms the transaction itself when a statement of its own fails. Other code asks the holder for the connection. */
    private void markAtFirstUseBesideJpa() {
        ConnectionHolder watched = new ConnectionHolder(() -> {
            if (!startIsMarked) {
                mark(tables.session());
            }
            return holder.getConnection();
        });
        if (holder.hasTimeout()) {
            watched.setTimeoutInMillis(holder.getTimeToLiveInMillis());
        }
        TransactionSynchronizationManager.unbindResource(database.dataSource());
        TransactionSynchronizationManager.bindResource(database.dataSource(), watched);
    }

    private void mark(Session session) {
        session.setSavepoint();
        startIsMarked = true;
    }

    /** Called when the work has returned. */
    public void requireStartStands() {
        if (lazy != null) {
            lazy.beginWith(null);
        }
        if (startIsMarked) {
            tables.session().releaseSavepoint();
        }
    }

    /** Called before the first statement. What it returns is true while nothing can have ended the transaction. */
    public BooleanSupplier watchForErrors() {
        return lazy == null ? () -> false : lazy.watchForErrors();
    }

    /** Leaves one update of one row to the very end, where it can save a round trip by going with the commit. */
    public void endWith(Consumer<Tables> write) {
        lastWrite = write;
    }

    void writeLast(BooleanSupplier mayCommit) {
        if (lastWrite != null) {
            lastWrite.accept(
                    mayCommit.getAsBoolean() ? new Tables(tables.session().committing()) : tables);
        }
    }
}
