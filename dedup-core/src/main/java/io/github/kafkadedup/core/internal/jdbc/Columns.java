package io.github.kafkadedup.core.internal.jdbc;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/** The columns that a statement writes, each named once beside its value. Values are always parameters. */
public final class Columns {
    private final Map<String, String> expressions = new LinkedHashMap<>();
    private final List<@Nullable Object> values = new ArrayList<>();

    public Columns set(String name, @Nullable Object value) {
        expressions.put(name, "?");
        values.add(value);
        return this;
    }

    /** Sets a moment that far ahead by the database's clock, or null. */
    public Columns setTime(String name, @Nullable Duration fromNow) {
        expressions.put(name, "{now} + ?");
        values.add(fromNow == null ? null : fromNow.toMillis());
        return this;
    }

    public void insert(Session session, String table) {
        String names = String.join(", ", expressions.keySet());
        session.update(
                "INSERT INTO " + table + " (" + names + ") VALUES (" + String.join(", ", expressions.values()) + ")",
                values.toArray());
    }

    public int update(Session session, String table, String condition, Object... arguments) {
        StringJoiner sql = new StringJoiner(", ", "UPDATE " + table + " SET ", " WHERE " + condition);
        expressions.forEach((name, expression) -> sql.add(name + " = " + expression));
        List<@Nullable Object> all = new ArrayList<>(values);
        Collections.addAll(all, arguments);
        return session.update(sql.toString(), all.toArray());
    }

    /** Updates the row with this key, or inserts it. Throws {@link LostRace} if somebody else has just inserted it. */
    public void put(Session session, String table, String column, Object key) {
        if (!updateIfThere(session, table, column, key)) {
            set(column, key).insert(session, table);
        }
    }

    /** Tells whether the row is there. Some drivers do not count one that stays as it was. */
    public boolean updateIfThere(Session session, String table, String column, Object key) {
        return update(session, table, column + " = ?", key) > 0
                || session.number("SELECT COUNT(*) FROM " + table + " WHERE " + column + " = ?", key) > 0;
    }
}
