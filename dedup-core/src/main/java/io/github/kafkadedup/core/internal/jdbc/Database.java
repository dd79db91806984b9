package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.RowCallbackHandler;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;

/**
 * The inbox's database. Its short transactions borrow a connection directly, so they neither join nor disturb one that
 * Spring has bound to the thread, and they work whether or not the pool commits by itself.
 */
public final class Database {
    private static final long DISTRUST_OF_CANCELS = Duration.ofMinutes(10).toNanos();

    private final DataSource dataSource;
    private final String product;
    private final Dialect dialect;
    private final TableNames tableNames;
    private final Statements statements;
    private final @Nullable String role;
    private final ConnectionPool pool;
    private volatile @Nullable Long cancelDroppedAt;

    public Database(DataSource given) {
        this(given, null);
    }

    public Database(DataSource given, @Nullable String schema) {
        dataSource = given instanceof TransactionAwareDataSourceProxy proxy
                ? requireNonNull(proxy.getTargetDataSource())
                : given;
        try (Connection connection = dataSource.getConnection()) {
            product = connection.getMetaData().getDatabaseProductName();
            pool = ConnectionPool.of(dataSource, connection);
            dialect = Dialects.of(product);
            JdbcTemplate plain = new JdbcTemplate(new SingleConnectionDataSource(connection, true));
            String current = plain.queryForObject(dialect.currentSchema(), String.class);
            Map<String, String> visible = new HashMap<>();
            Optional.ofNullable(dialect.visibleTables())
                    .ifPresent(sql -> plain.query(
                            sql, (RowCallbackHandler) row -> visible.put(row.getString(1), row.getString(2))));
            tableNames = new TableNames(dialect, schema, table -> visible.getOrDefault(table, current));
            role = Optional.ofNullable(dialect.currentRole())
                    .map(sql -> plain.queryForObject(sql, String.class))
                    .orElse(null);
            if (!connection.getAutoCommit()) {
                connection.rollback();
            }
        } catch (SQLException | DataAccessException e) {
            throw new InboxException(e);
        }
        statements = new Statements(dialect, tableNames);
    }

    public DataSource dataSource() {
        return dataSource;
    }

    public Dialect dialect() {
        return dialect;
    }

    public ConnectionPool pool() {
        return pool;
    }

    public String product() {
        return product;
    }

    TableNames tableNames() {
        return tableNames;
    }

    Statements statements() {
        return statements;
    }

    @Nullable
    String role() {
        return role;
    }

    void noteDroppedCancel() {
        cancelDroppedAt = System.nanoTime();
    }

    /**
     * Tells whether the server has to bound lock waits itself. Cutting the connection ends our wait but not the
     * server's, so each further try would leave one more backend behind.
     */
    boolean dropsCancelRequests() {
        Long dropped = cancelDroppedAt;
        return dropped != null && System.nanoTime() - dropped < DISTRUST_OF_CANCELS;
    }

    /** Runs a query that gives one piece of text. */
    public String text(String sql) {
        return new Session(null, this).one(sql, (row, n) -> row.getString(1));
    }

    public <T> T borrow(boolean atomic, Function<Session, T> work) {
        try (Connection connection = dataSource.getConnection()) {
            return runAndCommit(connection, atomic, work);
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }

    <T> T run(Connection connection, boolean atomic, Function<Session, T> work) {
        try {
            return runAndCommit(connection, atomic, work);
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }

    private <T> T runAndCommit(Connection connection, boolean atomic, Function<Session, T> work) throws SQLException {
        boolean autoCommit = connection.getAutoCommit();
        if (autoCommit && !atomic) {
            return work.apply(new Session(connection, this));
        }
        connection.setAutoCommit(false);
        T result;
        try {
            result = work.apply(new Session(connection, this));
            connection.commit();
            dialect.requireDurable(connection::getWarnings);
        } catch (SQLException | RuntimeException | Error e) {
            try {
                connection.rollback();
                connection.setAutoCommit(autoCommit);
            } catch (SQLException connectionLost) {
                // The first failure says why; this one says only that the connection is closed.
                if (!(e instanceof SQLException || e instanceof InboxException)) {
                    throw connectionLost;
                }
            }
            throw e;
        }
        connection.setAutoCommit(autoCommit);
        return result;
    }
}
