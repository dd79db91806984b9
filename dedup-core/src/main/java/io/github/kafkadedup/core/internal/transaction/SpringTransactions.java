package io.github.kafkadedup.core.internal.transaction;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.core.internal.jdbc.ConnectionPool;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.RollBack;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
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
import org.springframework.util.ConcurrentLruCache;
import org.springframework.util.ReflectionUtils;

/** The transactions of all scopes on one database, through the application's manager and within one budget of connections. */
public final class SpringTransactions {
    private static final Logger LOG = LoggerFactory.getLogger(SpringTransactions.class);
    private static final int WAIT_SECONDS = 10;
    private static final Duration BETWEEN_TRIES_OF_A_TENANT = Duration.ofSeconds(1);
    private static final String MAKE_LAZY =
            "Set spring.datasource.connection-fetch=lazy or, before Spring Boot 4.2, wrap the data source in a LazyConnectionDataSourceProxy";

    private final Database database;
    private final DataAccess access;
    private final PlatformTransactionManager manager;
    private final boolean isLazy;
    private final ConnectionCheck check;
    private final ConcurrentLruCache<String, AtomicReference<Moment>> triedUntil =
            new ConcurrentLruCache<>(256, tenant -> new AtomicReference<>(Moment.now()));
    private final ConnectionBudget budget;
    private final @Nullable ConnectionReuse reuse;

    public SpringTransactions(Database database, DataAccess access, Scheduler scheduler) {
        this.database = database;
        this.access = access;
        this.manager = access.manager();
        this.isLazy = ConnectionPool.isLazy(access.dataSource());
        this.check = new ConnectionCheck(database);
        this.budget = new ConnectionBudget(database.pool());
        // Where a transaction begins in the same round trip as its first statement, there is nothing to save.
        boolean pays = database.pool().autoCommit() && !database.dialect().canCommitWithStatement();
        this.reuse = pays && database.pool().plain() && access.dataSource().equals(database.dataSource())
                ? new ConnectionReuse(database, scheduler)
                : null;
    }

    /** Finds out by trying which data sources the manager's transactions cover. */
    public static List<DataSource> coveredBy(PlatformTransactionManager manager) {
        TransactionStatus status = manager.getTransaction(TransactionDefinition.withDefaults());
        try {
            return TransactionSynchronizationManager.getResourceMap().keySet().stream()
                    .filter(DataSource.class::isInstance)
                    .map(DataSource.class::cast)
                    .toList();
        } finally {
            manager.rollback(status);
        }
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
        return manager instanceof DataSourceTransactionManager || isLazy;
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
                    && TransactionSynchronizationManager.hasResource(access.dataSource());
        }

        @Override
        public void tryTenant(@Nullable String tenant) {
            AtomicReference<Moment> until = tenant == null || access.tenants() == null ? null : triedUntil.get(tenant);
            if (until != null && requireNonNull(until.get()).hasCome()) {
                try {
                    run(tenant, false, open -> {
                        throw new RollBack();
                    });
                } catch (RollBack asWanted) {
                    until.set(Moment.in(BETWEEN_TRIES_OF_A_TENANT));
                } catch (Throwable failure) {
                    ReflectionUtils.rethrowRuntimeException(failure);
                }
            }
        }

        @Override
        public <T> T run(@Nullable String tenant, Body<T> body) throws Throwable {
            return run(tenant, callsOutside && canWaitForFirstStatement(), body);
        }

        private <T> T run(@Nullable String tenant, boolean connectsLate, Body<T> body) throws Throwable {
            Tenants tenants = tenant == null ? null : access.tenants();
            boolean takesOurConnection = manager instanceof DataSourceTransactionManager
                    && !TransactionSynchronizationManager.hasResource(access.dataSource());
            var connection = new WorkConnection(
                    database,
                    access.dataSource(),
                    account.permit(),
                    tenants == null ? null : check,
                    new ConnectionWatch());
            try (ConnectionBudget.Permit permit = connection.permit();
                    EnteredTenant entered =
                            tenants == null ? null : new EnteredTenant(tenants, requireNonNull(tenant))) {
                if (!connectsLate) {
                    permit.take(WAIT_SECONDS);
                }
                // A kept connection would lie idle through the next outside call.
                try (LazyConnection lazy = takesOurConnection
                        ? new LazyConnection(connection, definition.getIsolationLevel(), callsOutside ? null : reuse)
                        : null) {
                    return new SpringTransaction(access, connection, lazy).run(definition, connectsLate, body);
                }
            }
        }
    }
}
