package io.github.kafkadedup.core.internal.jdbc;

import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.HikariPoolMXBean;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Optional;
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
    private static final boolean HAS_HIKARI =
            ClassUtils.isPresent("com.zaxxer.hikari.HikariDataSource", ConnectionPool.class.getClassLoader());

    static ConnectionPool of(DataSource dataSource, Connection sample) throws SQLException {
        return new ConnectionPool(
                HAS_HIKARI ? Hikari.size(dataSource) : Integer.MAX_VALUE,
                isLazy(dataSource),
                sample.getAutoCommit(),
                sample.getTransactionIsolation(),
                dataSource.getClass().getName().equals("com.zaxxer.hikari.HikariDataSource"));
    }

    /** Tells whether the pool is known to have no connection at all, in use or not. */
    static boolean isEmpty(DataSource dataSource) {
        return HAS_HIKARI && Hikari.isEmpty(dataSource);
    }

    /** Closes the last connection of a pool that may be empty. One with more is in somebody's use, or will shrink by itself. */
    public static void closeLastConnection(DataSource dataSource) {
        if (HAS_HIKARI) {
            Hikari.closeLastConnection(dataSource);
        }
    }

    public static boolean isLazy(@Nullable DataSource dataSource) {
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
            return in(dataSource).map(HikariDataSource::getMaximumPoolSize).orElse(Integer.MAX_VALUE);
        }

        static boolean isEmpty(DataSource dataSource) {
            return in(dataSource)
                    .map(HikariDataSource::getHikariPoolMXBean)
                    .filter(pool -> pool.getTotalConnections() == 0)
                    .isPresent();
        }

        static void closeLastConnection(DataSource dataSource) {
            in(dataSource)
                    .filter(pool -> pool.getMinimumIdle() == 0)
                    .map(HikariDataSource::getHikariPoolMXBean)
                    .filter(pool -> pool.getTotalConnections() == 1 && pool.getIdleConnections() == 1)
                    .ifPresent(HikariPoolMXBean::softEvictConnections);
        }

        private static Optional<HikariDataSource> in(DataSource dataSource) {
            try {
                return dataSource.isWrapperFor(HikariDataSource.class)
                        ? Optional.of(dataSource.unwrap(HikariDataSource.class))
                        : Optional.empty();
            } catch (SQLException | UnsupportedOperationException cannotBeUnwrapped) {
                return Optional.empty();
            }
        }
    }
}
