package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.internal.jdbc.ConnectionPool;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.transaction.AfterCommitHooks;
import io.github.kafkadedup.core.internal.transaction.ConnectionBudget;
import io.github.kafkadedup.core.internal.transaction.WorkTransaction;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.ScopeSpec;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;

/** Fits a scope to the application's pool, and says at start-up where it cannot. */
final class ConnectionUse {
    private static final Logger LOG = LoggerFactory.getLogger(ConnectionUse.class);
    private static final String MAKE_LAZY =
            "Set spring.datasource.connection-fetch=lazy or, before Spring Boot 4.2, wrap the data source in a LazyConnectionDataSourceProxy";

    private final Store store;
    private final PlatformTransactionManager manager;
    private final ConnectionPool pool;
    private final ConnectionBudget budget;
    final AfterCommitHooks hooks = new AfterCommitHooks();

    ConnectionUse(Store store, PlatformTransactionManager manager) {
        this.store = store;
        this.manager = manager;
        this.pool = store.database().pool();
        this.budget = new ConnectionBudget(pool);
    }

    /** Checks the scope, and returns how many of its records can run at once. */
    int parallelism(ScopeSpec spec) {
        RecordSource source = spec.source();
        int wanted = source == null ? 1 : source.parallelism();
        String name = spec.action().name();
        if (spec.action().effects() == Effects.TRANSACTIONAL) {
            if (wanted > pool.share()) {
                LOG.warn(
                        "Scope {} runs {} records at once instead of {}, since each holds a connection. For more, raise spring.datasource.hikari.maximum-pool-size to {}",
                        name,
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
        if (!WorkTransaction.canWaitForFirstStatement(manager, pool)) {
            String why = manager.getClass().getSimpleName()
                    + " takes a connection before the work begins, and holds it during outside calls";
            Assert.state(
                    wanted <= pool.share(),
                    () -> why + ", so a pool of " + pool.size() + " cannot carry a parallelism of " + wanted + ". "
                            + MAKE_LAZY);
            LOG.warn("Scope {}: {}. {}", name, why, MAKE_LAZY);
        }
        return wanted;
    }

    WorkTransaction transaction(ScopeSpec spec) {
        boolean callsOutside = spec.action().effects() != Effects.TRANSACTIONAL;
        return new WorkTransaction(
                store.database(), manager, spec.action().transaction(), callsOutside, budget.new Account(), hooks);
    }
}
