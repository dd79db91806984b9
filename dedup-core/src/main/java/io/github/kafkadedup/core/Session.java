package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.RowMapper;
import org.springframework.transaction.UnexpectedRollbackException;

/** Runs the library's {@link Statements} on one connection, and says what their errors mean. */
final class Session {
    private static final Map<Dialect, Statements> STATEMENTS =
            Stream.of(Dialect.values()).collect(Collectors.toUnmodifiableMap(dialect -> dialect, Statements::new));
    private static final String IN_FAILED_TRANSACTION = "25P02";
    private static final int NO_SUCH_SAVEPOINT = 1305;
    private static final int DUPLICATE_ENTRY = 1062;
    private static final int USUAL_SECONDS = 20;

    // The limit holds for the statement between these two alone, so the listener's own keep theirs.
    private static final String LIMIT_LOCK_WAIT = """
            SELECT set_config('dedup.lock_timeout', current_setting('lock_timeout'), true),
                   set_config('lock_timeout', '%ds', true);
            %s;
            SELECT set_config('lock_timeout', current_setting('dedup.lock_timeout'), true)
            """;

    private final Connection connection;
    private final Database database;
    private final Dialect dialect;
    private final int timeoutSeconds;

    private interface Execution<T> {
        /** Executes the statement, unless that is done and its result is the current one. */
        T of(PreparedStatement statement, boolean executed) throws SQLException;
    }

    Session(Connection connection, Database database) {
        this(connection, database, USUAL_SECONDS);
    }

    private Session(Connection connection, Database database, int timeoutSeconds) {
        this.connection = connection;
        this.database = database;
        this.dialect = database.dialect();
        this.timeoutSeconds = timeoutSeconds;
    }

    Session waitingAtMost(int seconds) {
        return new Session(connection, database, seconds);
    }

    Dialect dialect() {
        return dialect;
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
        return execute(sql, arguments, (statement, executed) -> {
            int changed = executed ? statement.getUpdateCount() : statement.executeUpdate();
            if (dialect == Dialect.POSTGRESQL) {
                PostgresDriver.requireReplicated(statement.getWarnings());
            }
            return changed;
        });
    }

    <T> List<T> query(String sql, RowMapper<T> mapper, @Nullable Object... arguments) {
        return execute(sql, arguments, (statement, executed) -> {
            try (ResultSet rows = executed ? statement.getResultSet() : statement.executeQuery()) {
                List<T> mapped = new ArrayList<>();
                while (rows.next()) {
                    mapped.add(mapper.mapRow(rows, mapped.size()));
                }
                return mapped;
            }
        });
    }

    private <T> T execute(String sql, @Nullable Object[] arguments, Execution<T> execution) {
        boolean serverLimits = timeoutSeconds < USUAL_SECONDS && database.dropsCancelRequests();
        try (PreparedStatement statement =
                        prepare(serverLimits ? LIMIT_LOCK_WAIT.formatted(timeoutSeconds, sql) : sql, arguments);
                Watchdog.Watch watch = limitTime(statement)) {
            if (serverLimits) {
                statement.execute();
                statement.getMoreResults();
            }
            return execution.of(statement, serverLimits);
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    long number(String sql, @Nullable Object... arguments) {
        return query(sql, (row, n) -> row.getLong(1), arguments).get(0);
    }

    /** Tells whether {@link #isAborted} can be asked. */
    boolean knowsOfAborts() {
        try {
            return dialect == Dialect.POSTGRESQL && PostgresDriver.isBehind(connection);
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    boolean isAborted() {
        try {
            return PostgresDriver.hasAborted(connection);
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

    private PreparedStatement prepare(String sql, @Nullable Object[] arguments) throws SQLException {
        return requireNonNull(STATEMENTS.get(dialect)).prepare(connection, sql, arguments);
    }

    /** H2 would apply a time-out to the whole connection, and bounds its lock waits by itself. */
    private Watchdog.@Nullable Watch limitTime(Statement statement) throws SQLException {
        if (dialect == Dialect.MYSQL) {
            statement.setQueryTimeout(timeoutSeconds);
            return Watchdog.watch(null, connection, timeoutSeconds, () -> {});
        }
        return dialect == Dialect.POSTGRESQL
                ? Watchdog.watch(statement, connection, timeoutSeconds, database::noteDroppedCancelRequest)
                : null;
    }
}
