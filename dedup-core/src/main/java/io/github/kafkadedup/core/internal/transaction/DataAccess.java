package io.github.kafkadedup.core.internal.transaction;

import io.github.kafkadedup.core.Tenants;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.PlatformTransactionManager;

/**
 * How the application's work reaches its data, whichever database that is in.
 *
 * @param dataSource the one that the manager's transactions are bound to, which may route between databases
 * @param tenants null where the application has given none
 */
public record DataAccess(
        PlatformTransactionManager manager,
        DataSource dataSource,
        AfterCommitHooks hooks,
        @Nullable Tenants tenants) {}
