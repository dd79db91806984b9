package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.StringJoiner;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGStatement;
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

    @Override
    public String currentSchema() {
        return "SELECT current_schema()";
    }

    @Override
    public String visibleTables() {
        return """
            SELECT relname, nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relname LIKE 'dedup%' AND pg_table_is_visible(c.oid)""";
    }

    @Override
    public String currentRole() {
        return "SELECT current_setting('role')";
    }

    /** The settings end with the transaction. Those that its later statements would feel are taken back at once. */
    @Override
    public String framed(String sql, Frame frame) {
        StringJoiner before = new StringJoiner(", ", "SELECT ", ";");
        StringJoiner after = new StringJoiner(", ", ";SELECT ", "").setEmptyValue("");
        BiConsumer<String, String> set = (name, value) -> before.add("set_config('" + name + "', " + value + ", true)");
        Consumer<String> restore = name -> {
            set.accept("dedup." + name, "current_setting('" + name + "')");
            after.add("set_config('" + name + "', current_setting('dedup." + name + "'), true)");
        };
        if (frame.ofWork()) {
            restore.accept("role");
        }
        set.accept(
                "role",
                "E'" + requireNonNull(frame.role()).replace("\\", "\\\\").replace("'", "''") + "'");
        // A plan that the server cached while the table was empty would read all of it for each row.
        if (frame.hint() != Frame.Hint.NONE) {
            set.accept("enable_seqscan", "'off'");
        }
        if (frame.hint() == Frame.Hint.LAZY_COMMIT) {
            set.accept("synchronous_commit", "'off'");
        }
        if (frame.lockSeconds() > 0) {
            restore.accept("lock_timeout");
            set.accept("lock_timeout", "'" + frame.lockSeconds() + "s'");
        }
        String body = frame.commits() && !sql.startsWith("INSERT")
                ? "WITH changed AS (" + sql + " RETURNING 1) SELECT 1 / COUNT(*) FROM changed"
                : sql;
        return before + body + after + (frame.commits() ? ";COMMIT" : "");
    }

    @Override
    public StatementWatchdog.Watch limitTime(
            Statement statement, Connection connection, int seconds, Runnable cancelIgnored) {
        return StatementWatchdog.watch(statement, connection, seconds, cancelIgnored);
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

    @Override
    public boolean staysAborted() {
        return true;
    }

    @Override
    public boolean canCommitWithStatement() {
        return true;
    }

    @Override
    public String skippingExisting(String insert) {
        return insert + " ON CONFLICT DO NOTHING";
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
