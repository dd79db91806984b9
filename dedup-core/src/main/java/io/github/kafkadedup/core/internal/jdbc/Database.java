package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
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
 *
 * @param name as the application lists it among its tenants' databases, or null for the main one
 * @param sharesAddress whether another of the application's pools leads to another schema at that address, or may
 * @param role the one that the pool's connections have at start-up, or null where the database has no such thing
 */
public record Database(
        @Nullable String name,
        Address address,
        AtomicBoolean sharesAddress,
        DataSource dataSource,
        String product,
        Dialect dialect,
        ConnectionPool pool,
        TableNames tableNames,
        Statements statements,
        @Nullable String role,
        StatementWatchdog watchdog) {
    /** Where a connection leads, as far as its driver knows without asking. */
    public record Address(@Nullable String url, @Nullable String catalog) {
        public static Address of(Connection connection) throws SQLException {
            return new Address(connection.getMetaData().getURL(), connection.getCatalog());
        }
    }

    public static Database open(DataSource given, @Nullable String schema, Scheduler scheduler) {
        return open(null, given, schema, scheduler);
    }

    public static DataSource behindProxy(DataSource given) {
        return given instanceof TransactionAwareDataSourceProxy proxy
                ? requireNonNull(proxy.getTargetDataSource())
                : given;
    }

    public static Database open(@Nullable String name, DataSource given, @Nullable String schema, Scheduler scheduler) {
        DataSource source = behindProxy(given);
        try (Connection connection = source.getConnection()) {
            String product = connection.getMetaData().getDatabaseProductName();
            ConnectionPool pool = ConnectionPool.of(source, connection);
            Dialect dialect = Dialects.of(product);
            JdbcTemplate plain = new JdbcTemplate(new SingleConnectionDataSource(connection, true));
            String current = plain.queryForObject(dialect.currentSchema(), String.class);
            Map<String, String> visible = new HashMap<>();
            Optional.ofNullable(dialect.visibleTables())
                    .ifPresent(sql -> plain.query(
                            sql, (RowCallbackHandler) row -> visible.put(row.getString(1), row.getString(2))));
            TableNames names = new TableNames(dialect, schema, table -> visible.getOrDefault(table, current));
            String role = Optional.ofNullable(dialect.currentRole())
                    .map(sql -> plain.queryForObject(sql, String.class))
                    .orElse(null);
            Address address = Address.of(connection);
            if (!connection.getAutoCommit()) {
                connection.rollback();
            }
            var watchdog = new StatementWatchdog(scheduler);
            return new Database(
                    name,
                    address,
                    new AtomicBoolean(),
                    source,
                    product,
                    dialect,
                    pool,
                    names,
                    new Statements(dialect, names),
                    role,
                    watchdog);
        } catch (SQLException | DataAccessException e) {
            throw new InboxException(e);
        }
    }

    public void compareAddress(Database other) {
        if (address.equals(other.address) && !dataSource.equals(other.dataSource)) {
            sharesAddress.set(true);
            other.sharesAddress.set(true);
        }
    }

    /** Returns the words that name it in a log line, and none for the main one. */
    public String where() {
        return name == null ? "" : " in database " + Text.line(name, 100);
    }

    /**
     * Bounds this thread's wait for a connection to a tenant's database whose server is gone, until it is closed. The pool would let
     * it wait for half a minute, and other tenants' records behind it.
     */
    public StatementWatchdog.@Nullable Wait limitWait() {
        return name == null ? null : watchdog.watchWait(() -> ConnectionPool.isEmpty(dataSource));
    }

    public Connection connect() throws SQLException {
        try (StatementWatchdog.Wait limited = limitWait()) {
            return dataSource.getConnection();
        }
    }

    /** Runs a query that gives one piece of text. */
    public String text(String sql) {
        return new Session(null, this).one(sql, (row, n) -> row.getString(1));
    }

    public <T> T borrow(boolean atomic, Function<Session, T> work) {
        try (Connection connection = connect()) {
            return runAndCommit(connection, atomic, work);
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }

    <T> T runAndCommit(Connection connection, boolean atomic, Function<Session, T> work) throws SQLException {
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
