package io.github.kafkadedup.core.internal.transaction;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.jdbc.StatementWatchdog;
import io.github.kafkadedup.core.internal.store.Tables;
import java.sql.Connection;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** One transaction of some work, from its beginning to its commit. */
final class SpringTransaction implements Transactions.Open {
    private final Database database;
    private final PlatformTransactionManager manager;
    private final AfterCommitHooks hooks;
    private final WorkConnection connection;
    private final ConnectionBudget.Permit permit;
    private final ConnectionWatch watch;
    private final @Nullable LazyConnection lazy;
    private final @Nullable JpaWork jpa;
    private volatile @Nullable Session session;
    private @Nullable Object holder;
    private Transactions.Observer observer = new Transactions.Observer() {};
    private Runnable check = () -> {};
    private boolean wantsProofRow;
    private @Nullable UUID proofRow;
    private Consumer<Tables> lastWrite = tables -> {};
    private boolean lastWriteIsOneRow;

    /** Takes null for a manager that gets its connection itself. */
    SpringTransaction(DataAccess access, WorkConnection connection, @Nullable LazyConnection lazy) {
        this.database = connection.database();
        this.manager = access.manager();
        this.hooks = access.hooks();
        this.connection = connection;
        this.permit = connection.permit();
        this.watch = connection.watch();
        this.lazy = lazy;
        this.jpa = JpaWork.of(manager);
    }

    /** Takes whether the work may go without a connection until its first statement. */
    <T> T run(TransactionDefinition definition, boolean connectsLate, Transactions.Body<T> body) throws Throwable {
        TransactionStatus status;
        try (StatementWatchdog.Wait limited = database.limitWait()) {
            status = manager.getTransaction(definition);
        }
        Runnable stopWatching = () -> {};
        try (RollbackCause cause = new RollbackCause(status)) {
            T result;
            LastWrite last;
            try {
                stopWatching = watchConnection();
                if (connection.check() != null) {
                    checkTenant(connectsLate);
                }
                result = body.run(this);
                cause.throwIfRollbackOnly();
                // From here on no code of the work can swallow an error, and the commit is ours.
                wantsProofRow = false;
                watch.beforeCommit(() -> {});
                last = new LastWrite(() -> writeLast(status, cause), session()::rollBack);
            } catch (Throwable failure) {
                try {
                    manager.rollback(status);
                } catch (RuntimeException connectionLost) {
                    throw LastWrite.lostAfter(failure, connectionLost);
                }
                throw failure;
            }
            last.commit(() -> manager.commit(status));
            return result;
        } finally {
            stopWatching.run();
        }
    }

    private void checkTenant(boolean connectsLate) {
        if (jpa != null) {
            jpa.requireSessionOfTenant();
        }
        if (connectsLate && (lazy != null || jpa != null)) {
            return;
        }
        if (lazy != null) {
            lazy.connect();
        } else {
            check.run();
        }
    }

    /** JPA's manager binds its connection itself, so a holder that gives the watched one goes in front of that. */
    private Runnable watchConnection() {
        ConnectionHolder bound = requireNonNull(boundHolder());
        holder = bound;
        Connection own = bound.getConnection();
        session = Session.ofWork(own, database);
        check = () -> {
            try (StatementWatchdog.Wait limited = database.limitWait()) {
                connection.requireRightDatabase(own);
            }
            check = () -> {};
        };
        if (jpa == null) {
            return () -> {};
        }
        Connection watched = watch.around(bound.getConnection());
        ConnectionHolder inFront = new ConnectionHolder(() -> watched) {
            @Override
            public Connection getConnection() {
                beforeUseBesideJpa();
                return super.getConnection();
            }
        };
        if (bound.hasTimeout()) {
            inFront.setTimeoutInMillis(bound.getTimeToLiveInMillis());
        }
        TransactionSynchronizationManager.unbindResource(connection.source());
        TransactionSynchronizationManager.bindResource(connection.source(), inFront);
        holder = inFront;
        return jpa.beforeEachStatement(this::beforeUseBesideJpa);
    }

    private @Nullable ConnectionHolder boundHolder() {
        return (ConnectionHolder) TransactionSynchronizationManager.getResource(connection.source());
    }

    private Session session() {
        return requireNonNull(session);
    }

    private void beforeUseBesideJpa() {
        permit.take(Long.MAX_VALUE);
        check.run();
        writeProofRow(session());
    }

    @Override
    public Tables tables() {
        if (jpa != null) {
            beforeUseBesideJpa();
        }
        return new Tables(session());
    }

    /**
     * Where a transaction begins anew after a deadlock, work that swallowed the error would seem whole. A row is gone by then, and
     * unlike a savepoint it outlasts a commit of the work's own. It is written just before the work's first statement, so that it
     * takes no connection any earlier.
     */
    @Override
    public void noticeRestarts() {
        wantsProofRow = !database.dialect().showsEachEnd();
        if (wantsProofRow && lazy != null) {
            lazy.beginWith(this::writeProofRow);
        } else if (jpa == null) {
            writeProofRow(session());
        }
    }

    private void writeProofRow(Session on) {
        if (wantsProofRow && proofRow == null) {
            UUID row = UUID.randomUUID();
            proofRow = row;
            new Tables(on).runs().writeProof(row);
        }
    }

    @Override
    public void endWith(boolean oneRow, Consumer<Tables> write) {
        lastWriteIsOneRow = oneRow;
        lastWrite = write;
    }

    private void writeLast(TransactionStatus status, RollbackCause cause) {
        // Spring has looked before the callbacks, and would look again only after the commit.
        cause.throwIfRollbackOnly();
        status.flush();
        if (watch.hasRolledBack() || (proofRow != null && tables().runs().delete(List.of(proofRow)) == 0)) {
            throw Session.aborted();
        }
        observer.beforeLastWrite(hooks.any());
        lastWrite.accept(
                lastWriteIsOneRow && nothingFollows() ? new Tables(session().committing()) : tables());
    }

    /** A subclass of the manager, a listener or a callback may do more in front of the commit. */
    private boolean nothingFollows() {
        return database.dialect().canCommitWithStatement()
                && (manager.getClass() == JdbcTransactionManager.class
                        || manager.getClass() == DataSourceTransactionManager.class)
                && ((DataSourceTransactionManager) manager)
                        .getTransactionExecutionListeners()
                        .isEmpty()
                && TransactionSynchronizationManager.isSynchronizationActive()
                && TransactionSynchronizationManager.getSynchronizations().stream()
                        .allMatch(Transactions.Observer.class::isInstance);
    }

    @Override
    public void beforeOwnCommit(Runnable write) {
        watch.beforeCommit(write);
    }

    @Override
    public void observe(Transactions.Observer given) {
        observer = given;
        watch.showSavepointsTo(given);
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            TransactionSynchronizationManager.registerSynchronization(given);
        }
    }

    @Override
    public BooleanSupplier watchWrites() {
        int writes = watch.writes();
        long events = hooks.count();
        BooleanSupplier entities = jpa == null ? () -> false : jpa.watchWrites();
        return () -> entities.getAsBoolean() || watch.writes() != writes || hooks.count() != events;
    }

    /** An inner transaction that only reads cannot take a write. */
    @Override
    @SuppressWarnings("ReferenceEquality")
    public boolean isCurrent() {
        ConnectionHolder bound = boundHolder();
        return bound == holder
                || (bound != null
                        && TransactionSynchronizationManager.isActualTransactionActive()
                        && TransactionSynchronizationManager.isCurrentTransactionReadOnly());
    }

    /**
     * Spring has a flag for a transaction and one for its callbacks. Both are on in an open one, and both off while a Kafka
     * transaction runs inside it. They differ only once it has ended, in its hooks.
     */
    @Override
    public Optional<Tables> inner() {
        boolean isOpen = TransactionSynchronizationManager.isActualTransactionActive()
                == TransactionSynchronizationManager.isSynchronizationActive();
        return Optional.ofNullable(isOpen ? boundHolder() : null)
                .map(bound -> new Tables(Session.ofWork(bound.getConnection(), database)));
    }

    @Override
    public void abort() {
        if (lazy != null) {
            lazy.abort();
        } else {
            session().abort();
        }
        permit.close();
    }
}
