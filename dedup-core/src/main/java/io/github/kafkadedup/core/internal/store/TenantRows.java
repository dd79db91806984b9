package io.github.kafkadedup.core.internal.store;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.operator.Move;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.support.JdbcUtils;

/** The statements on all that one tenant has in a database. Few of them have an index, so they read whole tables. */
public record TenantRows(Session session, String tenant) {
    /** A key from before its scope had tenants names its tenant only in its label. */
    private static final String KEYS =
            "(tenant = ? OR (tenant IS NULL AND POSITION(? IN key_label) = 1 AND scope IN (SELECT scope FROM dedup_scope WHERE has_tenants)))";

    /** The tables whose rows belong to a key. */
    public static final List<String> OF_A_KEY = List.of("dedup_step", "dedup_suspect");

    private static final int MOST_BYTES_A_STATEMENT = 4 << 20;

    /** A row, by the names of its columns. */
    public record Row(Map<String, @Nullable Object> columns) {
        public Object get(String column) {
            return requireNonNull(columns.get(column));
        }

        int size() {
            return columns.values().stream()
                    .mapToInt(value -> value instanceof byte[] bytes ? bytes.length : 0)
                    .sum();
        }
    }

    /** Counts, and numbers that change with whatever a delivery or a person does. */
    public record Tally(Move counts, long lastChange, long closed, long decisions) {
        /** Sends go on being delivered. */
        public Tally with(long sends) {
            return new Tally(new Move(counts.keys(), counts.cases(), sends), lastChange, closed, decisions);
        }
    }

    public Tally tally() {
        long[] keys = numbers("SELECT COUNT(*), MAX(changed_ms), 0 FROM dedup_inbox WHERE " + KEYS, tenant, label());
        long[] cases =
                numbers("SELECT COUNT(*), COUNT(closed_ms), SUM(decisions) FROM dedup_case WHERE tenant = ?", tenant);
        return new Tally(new Move(keys[0], cases[0], count("dedup_outbox")), keys[1], cases[1], cases[2]);
    }

    private long[] numbers(String sql, Object... arguments) {
        return session.one(sql, (row, n) -> new long[] {row.getLong(1), row.getLong(2), row.getLong(3)}, arguments);
    }

    private String label() {
        return Key.label(List.of(tenant, ""));
    }

    public long count(String table) {
        return session.number("SELECT COUNT(*) FROM " + table + " WHERE tenant = ?", tenant);
    }

    /** Counts the attempts whose owner is alive, and the after-commit hooks that have not ended. */
    public long running() {
        return session.number("""
                SELECT (SELECT COUNT(*) FROM dedup_inbox WHERE scope IN (SELECT scope FROM dedup_scope) AND state = 'PROCESSING' AND lease_ms > {now} AND tenant = ?)
                    + (SELECT COUNT(*) FROM dedup_lease l JOIN dedup_inbox i ON i.key_hash = l.key_hash WHERE l.lease_ms > {now} AND i.state IN ('PROCESSING', 'UNKNOWN') AND tenant = ?)
                    + (SELECT COUNT(*) FROM dedup_hooks h JOIN dedup_inbox i ON i.key_hash = h.key_hash WHERE tenant = ?)""", tenant, tenant, tenant);
    }

    /** Returns the next of its keys, in the order of their hashes. Takes null for all scopes. */
    public List<UUID> keysAfter(@Nullable String scope, UUID after) {
        return session.hashes(
                "SELECT key_hash FROM dedup_inbox WHERE key_hash > ? AND scope = COALESCE(?, scope) AND " + KEYS
                        + " ORDER BY key_hash LIMIT " + Session.LONGEST_LIST,
                after,
                scope,
                tenant,
                label());
    }

    public List<StoredCase> cases(String scope) {
        return new CaseQueries(session)
                .where(
                        "scope = ? AND (tenant = ? OR (tenant IS NULL AND POSITION(? IN key_label) = 1))",
                        scope,
                        tenant,
                        label());
    }

    /** Returns the numbers of its cases or its sends, oldest first. */
    public List<Long> ids(String table) {
        return session.numbers("SELECT id FROM " + table + " WHERE tenant = ? ORDER BY id", tenant);
    }

    public List<UUID> hashes(String table, String column) {
        return session.hashes("SELECT DISTINCT " + column + " FROM " + table + " WHERE tenant = ?", tenant);
    }

    /** Returns the rows that have one of the values in that column, in the order of the first column. */
    public List<Row> read(String table, String column, List<?> values) {
        return session.query(
                "SELECT * FROM " + table + " WHERE " + column + " IN (?) ORDER BY 1", TenantRows::row, values);
    }

    /** The values are those that any of the databases takes. */
    private static Row row(ResultSet row, int number) throws SQLException {
        Map<String, @Nullable Object> columns = new LinkedHashMap<>();
        for (int i = 1; i <= row.getMetaData().getColumnCount(); i++) {
            String name = row.getMetaData().getColumnLabel(i).toLowerCase(Locale.ROOT);
            Object value = JdbcUtils.getResultSetValue(row, i);
            columns.put(
                    name,
                    value != null && (name.endsWith("_hash") || name.equals("former_key"))
                            ? Session.hash(value)
                            : value);
        }
        return new Row(columns);
    }

    /** Those that have a number get a new one, which rises in the order of the list. */
    public void insert(String table, List<Row> rows) {
        for (List<Row> some : Session.inParts(rows, Row::size, MOST_BYTES_A_STATEMENT)) {
            List<String> names = some.get(0).columns().keySet().stream()
                    .filter(name -> !name.equals("id"))
                    .toList();
            session.insertRows(
                    "INSERT INTO " + table + " (" + String.join(", ", names) + ") {rows}",
                    "?" + ", ?".repeat(names.size() - 1),
                    some.stream()
                            .map(row -> names.stream().map(row.columns()::get).toArray()));
        }
    }

    public void delete(String table, String column, List<?> values) {
        session.deleteByKey(table, column, values);
    }

    /** One that names its tenant only in its label stays, since that could be the beginning of another's name. */
    public void deleteKeys(List<UUID> keys) {
        session.deleteByKey("dedup_inbox", "key_hash", keys, " AND tenant = ?", tenant);
    }

    /** Needs a transaction. */
    public void deleteCases(List<Long> ids) {
        new ExpiredRows(session).deleteWithHistory(ids);
    }

    /** Takes its name from what has been erased, and from the scope's tombstones. */
    public void eraseName(String scope) {
        Stream.of("dedup_inbox", "dedup_case")
                .forEach(table -> session.update(
                        "UPDATE " + table + " SET tenant = NULL WHERE scope = ? AND tenant = ? AND key_label = ?",
                        scope,
                        tenant,
                        ErasedRows.ERASED));
        session.update("UPDATE dedup_tombstone SET tenant = NULL WHERE scope = ? AND tenant = ?", scope, tenant);
    }
}
