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
 * @param reuse null where the pool has auto-commit off already, or may do something of its own for each borrower
 */
public record ConnectionPool(
        int size,
        boolean lazy,
        boolean autoCommit,
        int isolation,
        @Nullable ConnectionReuse reuse) {
    static ConnectionPool of(DataSource dataSource, Connection sample) throws SQLException {
        boolean hasHikari =
                ClassUtils.isPresent("com.zaxxer.hikari.HikariDataSource", ConnectionPool.class.getClassLoader());
        return new ConnectionPool(
                hasHikari ? Hikari.size(dataSource) : Integer.MAX_VALUE,
                isLazy(dataSource),
                sample.getAutoCommit(),
                sample.getTransactionIsolation(),
                hasHikari && sample.getAutoCommit() ? Hikari.reuse(dataSource) : null);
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

        /** A wrapper or a subclass may prepare each connection for its borrower, with a tenant or a trace. */
        static @Nullable ConnectionReuse reuse(DataSource dataSource) {
            return dataSource.getClass() == HikariDataSource.class
                    ? new ConnectionReuse((HikariDataSource) dataSource)
                    : null;
        }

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
