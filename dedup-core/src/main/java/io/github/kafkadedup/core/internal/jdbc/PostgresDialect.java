package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.lang.reflect.Array;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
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
    public String limit(String rows, int skipped) {
        return "LIMIT " + rows + (skipped == 0 ? "" : " OFFSET " + skipped);
    }

    /** The subquery keeps the planner from weighing each element, which takes longer than looking it up. */
    @Override
    public Sql among(Collection<?> values) {
        if (values.size() == 1) {
            return Dialect.super.among(values);
        }
        Object[] array = array(values);
        return new Sql(
                "= ANY (CAST((SELECT CAST(? AS %1$s)) AS %1$s))".formatted(type(array)),
                Collections.singletonList(array));
    }

    /** A column that differs between the rows is one array, so the statement is short, and the same for any number of them. */
    @Override
    public Sql rows(String expressions, List<@Nullable Object[]> rows) {
        List<@Nullable Object> values = new ArrayList<>();
        List<Object[]> arrays = new ArrayList<>();
        String select = Pattern.compile("\\?").matcher(expressions).replaceAll(parameter -> {
            int at = values.size() + arrays.size();
            List<@Nullable Object> column = rows.stream().map(row -> row[at]).toList();
            if (column.stream().allMatch(value -> Objects.equals(value, column.get(0)))) {
                values.add(column.get(0));
                return "?";
            }
            arrays.add(array(column));
            return "c" + arrays.size();
        });
        if (arrays.isEmpty()) {
            return Dialect.super.rows(expressions, rows);
        }
        values.addAll(arrays);
        String casts =
                arrays.stream().map(array -> "CAST(? AS " + type(array) + ")").collect(joining(", "));
        String names =
                IntStream.rangeClosed(1, arrays.size()).mapToObj(n -> "c" + n).collect(joining(", "));
        return new Sql("SELECT " + select + " FROM unnest(" + casts + ") t (" + names + ")", values);
    }

    private static Object[] array(Collection<? extends @Nullable Object> values) {
        Object first = values.stream().filter(Objects::nonNull).findFirst().orElseThrow();
        return values.toArray((Object[]) Array.newInstance(first.getClass(), 0));
    }

    private static String type(Object[] array) {
        return switch (array.getClass().getComponentType().getSimpleName()) {
            case "UUID" -> "UUID[]";
            case "Long" -> "BIGINT[]";
            case "Integer" -> "INT[]";
            case "Boolean" -> "BOOLEAN[]";
            case "byte[]" -> "BYTEA[]";
            default -> "TEXT[]";
        };
    }

    /** A plan that the server cached while the table was small would compare every row with the whole list. */
    @Override
    public void prepareForList(PreparedStatement statement) throws SQLException {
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
        if (frame.byKey()) {
            set.accept("enable_seqscan", "'off'");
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
            Statement statement, Connection connection, int seconds, StatementWatchdog watchdog) {
        return watchdog.watch(statement, connection, seconds);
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
    public boolean showsEachEnd() {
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
