package io.github.kafkadedup.core;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;
import org.springframework.jdbc.core.RowMapper;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.util.ClassUtils;

/**
 * Runs the library's statements on one connection. In their text {@code {now}} is the database's clock, and {@code IN
 * (?)} takes a collection. Values are always parameters.
 */
final class Session {
    private static final boolean POSTGRES_DRIVER =
            ClassUtils.isPresent("org.postgresql.core.BaseConnection", Session.class.getClassLoader());
    private static final String IN_FAILED_TRANSACTION = "25P02";
    private static final int NO_SUCH_SAVEPOINT = 1305;
    private static final int DUPLICATE_ENTRY = 1062;
    private static final String LIST = "IN (?)";
    private static final int USUAL_SECONDS = 20;

    private final Connection connection;
    private final Dialect dialect;
    private final int timeoutSeconds;

    Session(Connection connection, Dialect dialect) {
        this(connection, dialect, USUAL_SECONDS);
    }

    private Session(Connection connection, Dialect dialect, int timeoutSeconds) {
        this.connection = connection;
        this.dialect = dialect;
        this.timeoutSeconds = timeoutSeconds;
    }

    Session waitingAtMost(int seconds) {
        return new Session(connection, dialect, seconds);
    }

    Dialect dialect() {
        return dialect;
    }

    Connection connection() {
        return connection;
    }

    Inbox inbox() {
        return new Inbox(this);
    }

    CaseTable cases() {
        return new CaseTable(this);
    }

    CaseQueries caseQueries() {
        return new CaseQueries(this);
    }

    ScopeTable scopes() {
        return new ScopeTable(this);
    }

    int update(String sql, @Nullable Object... arguments) {
        try (PreparedStatement statement = prepare(sql, arguments)) {
            return statement.executeUpdate();
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    <T> List<T> query(String sql, RowMapper<T> mapper, @Nullable Object... arguments) {
        try (PreparedStatement statement = prepare(sql, arguments);
                ResultSet rows = statement.executeQuery()) {
            List<T> mapped = new ArrayList<>();
            while (rows.next()) {
                mapped.add(mapper.mapRow(rows, mapped.size()));
            }
            return mapped;
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    long number(String sql, @Nullable Object... arguments) {
        return query(sql, (row, n) -> row.getLong(1), arguments).get(0);
    }

    /** PostgreSQL's driver knows without a round trip whether the server has aborted the transaction. */
    boolean knowsOfAborts() {
        try {
            return POSTGRES_DRIVER && dialect == Dialect.POSTGRESQL && connection.isWrapperFor(BaseConnection.class);
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    boolean isAborted() {
        try {
            return connection.unwrap(BaseConnection.class).getTransactionState() != TransactionState.OPEN;
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    /**
     * After a deadlock InnoDB rolls back and silently begins anew, so work that swallowed the error would seem whole.
     * A savepoint is gone by then. PostgreSQL needs none: it refuses the next statement.
     */
    void markStart() {
        if (dialect == Dialect.MYSQL) {
            update("SAVEPOINT dedup_start");
        }
    }

    void requireStartStands() {
        if (dialect == Dialect.MYSQL) {
            update("RELEASE SAVEPOINT dedup_start");
        }
    }

    static RuntimeException aborted() {
        return new UnexpectedRollbackException(
                "The database rolled the transaction back after an SQL error, which the listener caught and ignored");
    }

    private static RuntimeException translate(SQLException e) {
        String state = String.valueOf(e.getSQLState());
        if (state.equals(IN_FAILED_TRANSACTION) || e.getErrorCode() == NO_SUCH_SAVEPOINT) {
            return aborted();
        }
        // Only our own statements come through here, so a duplicate is never a business table's.
        boolean duplicate = state.equals("23505") || e.getErrorCode() == DUPLICATE_ENTRY;
        return duplicate ? new LostRace() : new InboxException(e);
    }

    private PreparedStatement prepare(String template, @Nullable Object[] arguments) throws SQLException {
        StringBuilder sql = new StringBuilder(template.replace("{now}", dialect.now()));
        List<@Nullable Object> values = new ArrayList<>(arguments.length);
        int from = 0;
        for (Object argument : arguments) {
            if (argument instanceof Collection<?> list) {
                String test = dialect.hasArrays() ? "= ANY (?)" : "IN (?" + ",?".repeat(list.size() - 1) + ")";
                from = sql.indexOf(LIST, from);
                sql.replace(from, from + LIST.length(), test);
                from += test.length();
                values.addAll(dialect.hasArrays() ? List.of(array(list)) : list);
            } else {
                values.add(argument);
            }
        }
        PreparedStatement statement = connection.prepareStatement(sql.toString());
        if (dialect.hasStatementTimeouts()) {
            statement.setQueryTimeout(timeoutSeconds);
        }
        for (int i = 0; i < values.size(); i++) {
            Object value = values.get(i);
            statement.setObject(
                    i + 1,
                    value instanceof UUID hash
                            ? dialect.toColumn(hash)
                            : value instanceof Enum<?> constant ? constant.name() : value);
        }
        return statement;
    }

    private Object array(Collection<?> list) throws SQLException {
        Object first = list.iterator().next();
        String type = first instanceof UUID ? "uuid" : first instanceof Long ? "int8" : "text";
        return connection.createArrayOf(type, list.toArray());
    }
}
