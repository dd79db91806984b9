package io.github.kafkadedup.core.internal.transaction;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.store.Tables;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.CannotGetJdbcConnectionException;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The work's transaction while it runs. */
public final class OpenTransaction implements AutoCloseable {
    private final Database database;
    private final AfterCommitHooks hooks;
    private final TransactionStatus status;
    private final ConnectionBudget.Permit permit;
    private final ConnectionWatch watch;
    private final @Nullable LazyConnection lazy;
    private final @Nullable JpaWork jpa;
    private final Session session;
    private final Runnable stopWatchingJpa;
    private final Object holder;
    private boolean marksStart;
    private @Nullable UUID start;
    private Runnable beforeLastWrite = () -> {};
    private Consumer<Tables> lastWrite = tables -> {};
    private boolean lastWriteIsOneRow;

    OpenTransaction(
            WorkTransaction owner,
            TransactionStatus status,
            ConnectionBudget.Permit permit,
            ConnectionWatch watch,
            @Nullable LazyConnection lazy) {
        this.database = owner.database();
        this.hooks = owner.hooks();
        this.status = status;
        this.permit = permit;
        this.watch = watch;
        this.lazy = lazy;
        this.jpa = JpaWork.of(owner.manager());
        ConnectionHolder bound =
                (ConnectionHolder) requireNonNull(TransactionSynchronizationManager.getResource(database.dataSource()));
        session = Session.ofWork(bound.getConnection(), database);
        stopWatchingJpa = jpa == null ? () -> {} : jpa.beforeEachStatement(this::beforeUseBesideJpa);
        holder = jpa == null ? bound : bindWatched(bound);
    }

    /** JPA's manager binds its connection itself. Other code asks the holder for it. */
    private ConnectionHolder bindWatched(ConnectionHolder own) {
        Connection watched = watch.around(own.getConnection());
        ConnectionHolder inFront = new ConnectionHolder(() -> watched) {
            @Override
            public Connection getConnection() {
                beforeUseBesideJpa();
                return super.getConnection();
            }
        };
        if (own.hasTimeout()) {
            inFront.setTimeoutInMillis(own.getTimeToLiveInMillis());
        }
        TransactionSynchronizationManager.unbindResource(database.dataSource());
        TransactionSynchronizationManager.bindResource(database.dataSource(), inFront);
        return inFront;
    }

    private void beforeUseBesideJpa() {
        try {
            permit.take(Long.MAX_VALUE);
        } catch (SQLException e) {
            throw new CannotGetJdbcConnectionException(String.valueOf(e.getMessage()), e);
        }
        if (marksStart && start == null) {
            mark(session);
        }
    }

    public Tables tables() {
        if (jpa != null) {
            beforeUseBesideJpa();
        }
        return new Tables(session);
    }

    /** Tells whether a statement on this thread would be part of it, whatever transactions of other managers have begun since. */
    @SuppressWarnings("ReferenceEquality")
    public boolean isCurrent() {
        return TransactionSynchronizationManager.getResource(database.dataSource()) == holder;
    }

    /** Has the callback told of its commit, its end and all its savepoints. */
    public void register(WorkTransaction.Passive callback) {
        watch.showSavepointsTo(callback);
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            TransactionSynchronizationManager.registerSynchronization(callback);
        }
    }

    /** Ends the transaction from another thread. */
    public void abort() {
        if (lazy != null) {
            lazy.abort();
        } else {
            session.abort();
        }
        permit.close();
    }

    /**
     * For work that has no claim in this transaction. Where a transaction begins anew after a deadlock, work that swallowed
     * the error would seem whole. A row is gone by then, and unlike a savepoint it outlasts a commit of the work's own. It is
     * written just before the work's first statement, so that it takes no connection any earlier.
     */
    public void markStart() {
        marksStart = !database.dialect().staysAborted();
        if (marksStart && lazy != null) {
            lazy.beginWith(this::mark);
        } else if (marksStart && jpa == null) {
            mark(session);
        }
    }

    private void mark(Session on) {
        UUID row = UUID.randomUUID();
        start = row;
        new Tables(on).runs().write(row, 0, false);
    }

    /** Called when the work has returned. */
    public void stopMarking() {
        marksStart = false;
        if (lazy != null) {
            lazy.beginWith(null);
        }
    }

    /** Has something written in front of each commit that the work makes by itself, as far as its connection shows one. */
    public void beforeOwnCommit(Runnable write) {
        watch.beforeCommit(write);
    }

    void rollBack() {
        session.rollBack();
    }

    /** Returns what ends the watch, and tells whether anything was done meanwhile that a rollback would take back. */
    public BooleanSupplier watchWrites() {
        int writes = watch.writes();
        long events = hooks.count();
        BooleanSupplier entities = jpa == null ? () -> false : jpa.watchWrites();
        return () -> entities.getAsBoolean() || watch.writes() != writes || hooks.count() != events;
    }

    /** Has something written once the work, its callbacks and JPA have written all that they had. */
    public void beforeLastWrite(Runnable write) {
        beforeLastWrite = write;
    }

    /** Leaves a write to the very end. One statement for one row can save a round trip there by going with the commit. */
    public void endWith(boolean oneRow, Consumer<Tables> write) {
        lastWriteIsOneRow = oneRow;
        lastWrite = write;
    }

    void writeLast(BooleanSupplier mayCommit) {
        status.flush();
        if (watch.hasRolledBack() || (start != null && tables().runs().delete(List.of(start)) == 0)) {
            throw Session.aborted();
        }
        beforeLastWrite.run();
        lastWrite.accept(lastWriteIsOneRow && mayCommit.getAsBoolean() ? new Tables(session.committing()) : tables());
    }

    @Override
    public void close() {
        stopWatchingJpa.run();
    }
}
