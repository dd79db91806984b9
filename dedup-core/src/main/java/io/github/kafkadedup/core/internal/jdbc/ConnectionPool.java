package io.github.kafkadedup.core.internal.jdbc;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.util.ClassUtils;

/**
 * What is known of the application's pool.
 *
 * @param size {@link Integer#MAX_VALUE} for a pool that does not say
 * @param lazy whether a connection leaves the pool only at its first statement
 * @param plain whether it is known to do nothing of its own for each borrower, as a wrapper or a subclass may with a tenant
 */
public record ConnectionPool(int size, boolean lazy, boolean autoCommit, int isolation, boolean plain) {
    static ConnectionPool of(DataSource dataSource, Connection sample) throws SQLException {
        boolean hasHikari =
                ClassUtils.isPresent("com.zaxxer.hikari.HikariDataSource", ConnectionPool.class.getClassLoader());
        return new ConnectionPool(
                hasHikari ? Hikari.size(dataSource) : Integer.MAX_VALUE,
                isLazy(dataSource),
                sample.getAutoCommit(),
                sample.getTransactionIsolation(),
                dataSource.getClass().getName().equals("com.zaxxer.hikari.HikariDataSource"));
    }

    private static boolean isLazy(@Nullable DataSource dataSource) {
        try {
            return dataSource != null && dataSource.isWrapperFor(LazyConnectionDataSourceProxy.class);
        } catch (SQLException | UnsupportedOperationException cannotBeUnwrapped) {
            return false;
        }
    }

    /** Returns how many connections all work together may hold. One more is reserved, and one is left to everything else. */
    public int share() {
        return Math.max(1, size - 2);
    }

    private static final class Hikari {
        private Hikari() {}

        static int size(DataSource dataSource) {
            try {
                return dataSource.isWrapperFor(HikariDataSource.class)
                        ? dataSource.unwrap(HikariDataSource.class).getMaximumPoolSize()
                        : Integer.MAX_VALUE;
            } catch (SQLException | UnsupportedOperationException cannotBeUnwrapped) {
                return Integer.MAX_VALUE;
            }
        }
    }
}
