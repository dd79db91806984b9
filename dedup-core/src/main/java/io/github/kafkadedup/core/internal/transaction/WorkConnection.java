package io.github.kafkadedup.core.internal.transaction;

import io.github.kafkadedup.core.internal.jdbc.Database;
import java.sql.Connection;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/**
 * What goes with the connection of one transaction.
 *
 * @param source the application's, which the transaction is bound to
 * @param permit is taken before the connection leaves the pool
 * @param check null unless the work is a tenant's
 */
record WorkConnection(
        Database database,
        DataSource source,
        ConnectionBudget.Permit permit,
        @Nullable ConnectionCheck check,
        ConnectionWatch watch) {
    void requireRightDatabase(Connection connection) {
        if (check != null) {
            check.require(connection);
        }
    }
}
