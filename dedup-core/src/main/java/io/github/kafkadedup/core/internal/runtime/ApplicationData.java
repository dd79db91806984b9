package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.transaction.AfterCommitHooks;
import io.github.kafkadedup.core.internal.transaction.DataAccess;
import io.github.kafkadedup.core.internal.transaction.JpaWork;
import io.github.kafkadedup.core.internal.transaction.SpringTransactions;
import java.lang.reflect.Method;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionSynchronizationUtils;
import org.springframework.util.Assert;
import org.springframework.util.ReflectionUtils;

/** Finds out, at start-up, how the application reaches its data: its main database, its transactions, and whether they have tenants. */
record ApplicationData(DedupSettings settings, @Nullable Tenants tenants) {
    private static final String NAME_THE_TENANT =
            "Give each scope a tenant, and the application a Tenants bean that enters it. Or set ";

    /** The library's own statements must not follow a tenant that the application has set on their thread. */
    DataSource mainDatabase(DataSource given) {
        if (tenants == null) {
            requireOneDatabase(given);
            return given;
        }
        DataSource inner = given instanceof DelegatingDataSource wrapper ? wrapper.getTargetDataSource() : null;
        if (settings.getJdbc().isSinglePrimary() || !routes(given)) {
            return given;
        }
        if (inner != null) {
            return mainDatabase(inner);
        }
        Method target = ReflectionUtils.findMethod(AbstractRoutingDataSource.class, "determineTargetDataSource");
        String cure = "Set dedup.jdbc.data-source to a data source of the main database alone";
        Assert.state(
                given instanceof AbstractRoutingDataSource,
                "The data source routes in a way that the library does not know. " + cure);
        try {
            ReflectionUtils.makeAccessible(requireNonNull(target));
            return mainDatabase((DataSource) requireNonNull(ReflectionUtils.invokeMethod(target, given)));
        } catch (RuntimeException e) {
            throw new IllegalStateException(
                    "The data source leads nowhere without a tenant. Give it a default target. Or: " + cure, e);
        }
    }

    /** Takes the first of the managers whose transactions cover the given data source or, with tenants, one that routes. */
    DataAccess access(List<PlatformTransactionManager> candidates, DataSource given, AfterCommitHooks hooks) {
        DataSource source = Database.behindProxy(given);
        for (PlatformTransactionManager manager :
                candidates.isEmpty() ? List.of(new JdbcTransactionManager(source)) : candidates) {
            if (tenants == null) {
                requireOneTenant(manager);
            }
            for (DataSource covered : manager instanceof DataSourceTransactionManager jdbc && tenants != null
                    ? List.of(requireNonNull(jdbc.getDataSource()))
                    : SpringTransactions.coveredBy(manager)) {
                boolean isGiven = TransactionSynchronizationUtils.unwrapResourceIfNecessary(source)
                        .equals(covered);
                if (isGiven || (tenants != null && routes(covered))) {
                    return new DataAccess(manager, isGiven ? source : covered, hooks, tenants);
                }
            }
        }
        throw new IllegalStateException(
                "The inbox and the transaction manager use different data sources, so they could not commit together."
                        + " Set dedup.jdbc.data-source and dedup.jdbc.transaction-manager to a pair that belongs together");
    }

    /** For a scope without a tenant. */
    void requireNoTenants(DataAccess access) {
        requireOneDatabase(access.dataSource());
        requireOneTenant(access.manager());
    }

    private void requireOneDatabase(DataSource dataSource) {
        Assert.state(
                settings.getJdbc().isSinglePrimary() || !routes(dataSource),
                "The data source routes between databases. The transaction begins before the listener can pick one, so its rows would go to the default database. "
                        + NAME_THE_TENANT
                        + "dedup.jdbc.data-source to a data source of one database or, if every route that writes reaches the same primary, set dedup.jdbc.single-primary=true");
    }

    private void requireOneTenant(PlatformTransactionManager manager) {
        JpaWork jpa = JpaWork.of(manager);
        Assert.state(
                jpa == null || settings.getJdbc().isSinglePrimary() || !jpa.isMultiTenant(),
                "Hibernate's multi-tenancy is on. The transaction begins before the listener can name its tenant, so its rows would go to the default tenant. "
                        + NAME_THE_TENANT
                        + "dedup.jdbc.transaction-manager to a manager without tenants or, if the tenant is set before the listener is called and all tenants are in one database, set dedup.jdbc.single-primary=true");
    }

    private static boolean routes(DataSource dataSource) {
        // By name, because libraries for several data sources bring a base class of their own.
        if (Stream.<Class<?>>iterate(dataSource.getClass(), Objects::nonNull, Class::getSuperclass)
                        .anyMatch(type -> type.getSimpleName().endsWith("RoutingDataSource"))
                || dataSource instanceof AbstractRoutingDataSource) {
            return true;
        }
        DataSource inner = dataSource instanceof DelegatingDataSource wrapper ? wrapper.getTargetDataSource() : null;
        try {
            return inner != null ? routes(inner) : dataSource.isWrapperFor(AbstractRoutingDataSource.class);
        } catch (SQLException | UnsupportedOperationException cannotBeUnwrapped) {
            return false;
        }
    }
}
