package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNullElse;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Prepares the library's SQL for one database. In its text {@code {now}} is the database's clock, {@code IN (?)}
 * takes a collection, and {@code LIMIT} is put into the database's words. Values are always parameters.
 */
final class Statements {
    private static final String LIST = "IN (?)";
    private static final Pattern LIMIT = Pattern.compile("LIMIT (\\?|\\d+)(?: OFFSET (\\d+))?");
    private static final int LONGEST_CACHED = 1000;

    private final Dialect dialect;
    private final TableNames tables;
    private final Map<String, String> expanded = new ConcurrentHashMap<>();

    Statements(Dialect dialect, TableNames tables) {
        this.tables = tables;
        this.dialect = dialect;
    }

    /** A statement, and whether the dialect has put another in front of it. */
    record Prepared(PreparedStatement statement, boolean framed) implements AutoCloseable {
        @Override
        public void close() throws SQLException {
            statement.close();
        }
    }

    Prepared prepare(Connection connection, String template, @Nullable Object[] arguments, @Nullable Frame frame)
            throws SQLException {
        String sql = template.length() > LONGEST_CACHED
                ? expand(template)
                : expanded.computeIfAbsent(template, this::expand);
        List<@Nullable Object> values = new ArrayList<>(arguments.length);
        boolean hasList = false;
        int from = 0;
        for (Object argument : arguments) {
            if (argument instanceof Collection<?> list) {
                Dialect.Sql test = dialect.among(list);
                from = sql.indexOf(LIST, from);
                sql = sql.substring(0, from) + test.text() + sql.substring(from + LIST.length());
                from += test.text().length();
                values.addAll(test.values());
                hasList |= list.size() > 1;
            } else {
                values.add(argument);
            }
        }
        String framed = frame == null ? null : dialect.framed(sql, frame);
        PreparedStatement statement = connection.prepareStatement(requireNonNullElse(framed, sql));
        if (hasList && (frame == null || !frame.byKey())) {
            dialect.prepareForList(statement);
        }
        bind(statement, values);
        return new Prepared(statement, framed != null);
    }

    PreparedStatement prepareBatch(Connection connection, String template, List<@Nullable Object[]> rows)
            throws SQLException {
        PreparedStatement statement =
                prepare(connection, template, rows.get(0), null).statement();
        statement.addBatch();
        for (@Nullable Object[] row : rows.subList(1, rows.size())) {
            bind(statement, Arrays.asList(row));
            statement.addBatch();
        }
        return statement;
    }

    private void bind(PreparedStatement statement, List<@Nullable Object> values) throws SQLException {
        for (int i = 0; i < values.size(); i++) {
            Object value = values.get(i);
            statement.setObject(
                    i + 1,
                    value instanceof UUID hash
                            ? dialect.toColumn(hash)
                            : value instanceof Enum<?> constant ? constant.name() : value);
        }
    }

    private String expand(String template) {
        String limited = LIMIT.matcher(template)
                .replaceAll(limit ->
                        dialect.limit(limit.group(1), Integer.parseInt(requireNonNullElse(limit.group(2), "0"))));
        return tables.qualify(limited).replace("{now}", dialect.now());
    }
}
