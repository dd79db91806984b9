package io.github.kafkadedup.core.internal.jdbc;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGStatement;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;
import org.postgresql.util.PSQLWarning;
import org.postgresql.util.ServerErrorMessage;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/** PostgreSQL. Behind another driver than its own, it does without what only that one offers. */
final class PostgresDialect implements Dialect {
    private static final boolean OWN_DRIVER =
            ClassUtils.isPresent("org.postgresql.core.BaseConnection", PostgresDialect.class.getClassLoader());

    @Override
    public String name() {
        return "postgresql";
    }

    @Override
    public String now() {
        return "CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)";
    }

    @Override
    public SqlError classify(SQLException error) {
        String state = String.valueOf(error.getSQLState());
        return switch (state) {
            case "25P02" -> SqlError.TRANSACTION_ABORTED;
            case "40P01" -> SqlError.DEADLOCK;
            case "55P03" -> SqlError.CONTENTION;
            case "57014" -> SqlError.STATEMENT_TIMEOUT;
            case "42P01" -> SqlError.NO_SUCH_TABLE;
            case "42P07", "42710" -> SqlError.TABLE_EXISTS;
            default -> state.matches("53[0-3]00|57P0.") ? SqlError.OUTAGE : SqlError.OTHER;
        };
    }

    @Override
    public boolean hasArrays() {
        return true;
    }

    /** A plan that the server cached while the table was small would compare every row with the whole list. */
    @Override
    public void prepareForArrays(PreparedStatement statement) throws SQLException {
        if (OWN_DRIVER && statement.isWrapperFor(PGStatement.class)) {
            statement.unwrap(PGStatement.class).setPrepareThreshold(0);
        }
    }

    /** This plan is good whatever the table's size, so the server may keep it. */
    @Override
    public String byIndex(String sql) {
        return "SELECT set_config('enable_seqscan', 'off', true);" + sql;
    }

    @Override
    public StatementWatchdog.Watch limitTime(
            Statement statement, Connection connection, int seconds, Runnable cancelIgnored) {
        return StatementWatchdog.watch(statement, connection, seconds, cancelIgnored);
    }

    /** The limit is taken back at once, so the listener's own statements keep theirs. */
    @Override
    public String withLockTimeout(String sql, int seconds) {
        return """
                SELECT set_config('dedup.lock_timeout', current_setting('lock_timeout'), true),
                       set_config('lock_timeout', '%ds', true);
                %s;
                SELECT set_config('lock_timeout', current_setting('dedup.lock_timeout'), true)
                """.formatted(seconds, sql);
    }

    /** A commit that is cancelled while it waits for a synchronous standby succeeds, with a warning from that routine. */
    @Override
    public void requireDurable(Warnings warnings) throws SQLException {
        for (SQLWarning each = warnings.get(); OWN_DRIVER && each != null; each = each.getNextWarning()) {
            ServerErrorMessage message = each instanceof PSQLWarning own ? own.getServerErrorMessage() : null;
            if (message != null && "SyncRepWaitForLSN".equals(message.getRoutine())) {
                throw new SQLException("The commit has not reached the synchronous standby", "08007");
            }
        }
    }

    @Override
    public @Nullable String durableCommit(UnaryOperator<String> query) {
        return query.apply("SHOW synchronous_commit").equals("off") ? "SET LOCAL synchronous_commit = on" : null;
    }

    /** A plan that the server cached after a vacuum had found the table empty would read all of it for each row. */
    @Override
    public String lazily(String sql) {
        return "SELECT set_config('synchronous_commit', 'off', true), set_config('enable_seqscan', 'off', true);" + sql;
    }

    @Override
    public @Nullable Boolean hasAborted(Connection connection) throws SQLException {
        return (OWN_DRIVER && connection.isWrapperFor(BaseConnection.class))
                ? connection.unwrap(BaseConnection.class).getTransactionState() != TransactionState.OPEN
                : null;
    }

    @Override
    public boolean canCommitWithStatement() {
        return true;
    }

    @Override
    public String withCommit(String sql) {
        String write = sql.startsWith("INSERT")
                ? sql
                : "WITH changed AS (" + sql + " RETURNING 1) SELECT 1 / COUNT(*) FROM changed";
        return write + ";COMMIT";
    }

    /**
     * A vacuum comes once a minute at best, and frees nothing while any transaction is older than the deletes. TRUNCATE
     * does, and is atomic with the rest. The isolation level makes the copy see all that committed before the lock.
     */
    @Override
    public List<String> compaction(String table) {
        return List.of(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
                "SET LOCAL lock_timeout = '50ms'",
                "LOCK TABLE " + table,
                "CREATE TEMPORARY TABLE dedup_kept ON COMMIT DROP AS SELECT * FROM " + table,
                "TRUNCATE " + table,
                "INSERT INTO " + table + " SELECT * FROM dedup_kept");
    }

    /** A key that the database cannot spell would stall its partition. */
    @Override
    public void check(UnaryOperator<String> query) {
        String encoding = query.apply("SHOW server_encoding");
        Assert.state(
                encoding.matches("UTF8|SQL_ASCII"),
                "The inbox needs a database in UTF8, but this one is in " + encoding);
    }
}
