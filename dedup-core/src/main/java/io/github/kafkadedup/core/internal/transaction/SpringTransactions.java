package io.github.kafkadedup.core.internal.transaction;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.internal.jdbc.ConnectionPool;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.Assert;

/** The transactions of all scopes on one database, through the application's manager and within one budget of connections. */
public final class SpringTransactions {
    private static final Logger LOG = LoggerFactory.getLogger(SpringTransactions.class);
    private static final int WAIT_SECONDS = 10;
    private static final String MAKE_LAZY =
            "Set spring.datasource.connection-fetch=lazy or, before Spring Boot 4.2, wrap the data source in a LazyConnectionDataSourceProxy";

    private final Database database;
    private final PlatformTransactionManager manager;
    private final AfterCommitHooks hooks;
    private final ConnectionBudget budget;
    private final @Nullable ConnectionReuse reuse;

    public SpringTransactions(
            Database database, PlatformTransactionManager manager, AfterCommitHooks hooks, Scheduler scheduler) {
        this.database = database;
        this.manager = manager;
        this.hooks = hooks;
        this.budget = new ConnectionBudget(database.pool());
        // Where a transaction begins in the same round trip as its first statement, there is nothing to save.
        boolean pays = database.pool().autoCommit() && !database.dialect().canCommitWithStatement();
        this.reuse = pays && database.pool().plain() ? new ConnectionReuse(database, scheduler) : null;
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

    public PlatformTransactionManager manager() {
        return manager;
    }

    /** Returns how many of a scope's records the pool can carry at once, and refuses a scope that it cannot. */
    public int fit(Action action, int wanted) {
        ConnectionPool pool = database.pool();
        if (action.effects() == Effects.TRANSACTIONAL) {
            if (wanted > pool.share()) {
                LOG.warn(
                        "Scope {} runs {} records at once instead of {}, since each holds a connection. For more, raise spring.datasource.hikari.maximum-pool-size to {}",
                        action.name(),
                        pool.share(),
                        wanted,
                        wanted + 2);
            }
            return Math.min(wanted, pool.share());
        }
        Assert.state(
                pool.size() > 1,
                "EXTERNAL effects and STEPS need a pool of at least two connections: one for the work and one to keep its lease"
                        + " alive. Raise spring.datasource.hikari.maximum-pool-size");
        if (!canWaitForFirstStatement()) {
            String why = manager.getClass().getSimpleName()
                    + " takes a connection before the work begins, and holds it during outside calls";
            Assert.state(
                    wanted <= pool.share(),
                    () -> why + ", so a pool of " + pool.size() + " cannot carry a parallelism of " + wanted + ". "
                            + MAKE_LAZY);
            LOG.warn("Scope {}: {}. {}", action.name(), why, MAKE_LAZY);
        }
        return wanted;
    }

    private boolean canWaitForFirstStatement() {
        return manager instanceof DataSourceTransactionManager
                || database.pool().lazy();
    }

    public Transactions of(Action action) {
        return new OfScope(action);
    }

    /** Gives the pool back the connections that are kept for a next transaction. */
    public void releaseIdle() {
        if (reuse != null) {
            reuse.giveAllBack();
        }
    }

    private final class OfScope implements Transactions {
        private final ConnectionBudget.Account account = budget.new Account();
        private final TransactionDefinition definition;
        private final boolean callsOutside;

        OfScope(Action action) {
            definition = action.transaction();
            callsOutside = action.effects() != Effects.TRANSACTIONAL;
        }

        @Override
        public boolean isOpenOnThisThread() {
            return TransactionSynchronizationManager.isActualTransactionActive()
                    && TransactionSynchronizationManager.hasResource(database.dataSource());
        }

        @Override
        public <T> T run(Body<T> body) throws Throwable {
            boolean takesOurConnection = manager instanceof DataSourceTransactionManager
                    && !TransactionSynchronizationManager.hasResource(database.dataSource());
            ConnectionWatch watch = new ConnectionWatch();
            try (ConnectionBudget.Permit permit = account.permit()) {
                if (!callsOutside || !canWaitForFirstStatement()) {
                    permit.take(WAIT_SECONDS);
                }
                // A kept connection would lie idle through the next outside call.
                try (LazyConnection lazy = takesOurConnection
                        ? new LazyConnection(
                                database, definition.getIsolationLevel(), permit, callsOutside ? null : reuse, watch)
                        : null) {
                    return new SpringTransaction(database, manager, hooks, permit, watch, lazy).run(definition, body);
                }
            }
        }
    }
}
