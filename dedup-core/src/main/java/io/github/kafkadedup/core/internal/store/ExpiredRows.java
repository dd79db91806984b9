package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The statements of the purge. Each takes the moment before which things have expired, by the database's clock. */
public record ExpiredRows(Session session) {
    private static final String CLOSED = "closed_ms < ? AND due_ms IS NULL AND publish_ms IS NULL";

    public record OldRow(UUID key, long changed, @Nullable String position) {}

    public long now() {
        return session.number("SELECT {now}");
    }

    /** Returns rows without an open case or a journal, oldest first, from a time on and less the first few of that very time. */
    public List<OldRow> rows(String scope, State state, long from, int skip, long before, int limit) {
        return session.query(
                """
                SELECT key_hash, changed_ms, first_position FROM dedup_inbox i
                WHERE scope = ? AND state = ? AND changed_ms >= ? AND changed_ms < ?
                  AND (SELECT COUNT(*) FROM dedup_case c WHERE c.key_hash = i.key_hash AND c.closed_ms IS NULL) = 0
                  AND (steps_attempt IS NULL
                       OR (SELECT COUNT(*) FROM dedup_step s WHERE s.key_hash = i.key_hash AND s.state <> 'NO_EFFECT') = 0)
                ORDER BY changed_ms LIMIT ? OFFSET\s""" + skip,
                (row, n) -> new OldRow(Session.hash(row.getObject(1)), row.getLong(2), row.getString(3)),
                new Object[] {scope, state, from, before, limit});
    }

    /** Every change of a row moves its time, so a row that has come to life since it was read stays. */
    public int deleteRows(List<UUID> keys, long before) {
        return session.update("DELETE FROM dedup_inbox WHERE key_hash IN (?) AND changed_ms < ?", keys, before);
    }

    /** Returns the ids and positions of closed cases. */
    public List<Map.Entry<Long, String>> cases(String scope, long afterId, long before, int limit) {
        String sql = "SELECT id, first_position FROM dedup_case WHERE scope = ? AND id > ? AND " + CLOSED
                + " ORDER BY id LIMIT ?";
        return session.query(
                sql, (row, n) -> Map.entry(row.getLong(1), row.getString(2)), scope, afterId, before, limit);
    }

    /** A case that has been opened again since it was read stays. */
    public int deleteCases(List<Long> read, long before) {
        String sql = "SELECT id FROM dedup_case WHERE id IN (?) AND " + CLOSED + " FOR UPDATE";
        return deleteWithHistory(session.numbers(sql, read, before));
    }

    int deleteWithHistory(List<Long> ids) {
        if (!ids.isEmpty()) {
            session.update("DELETE FROM dedup_case_event WHERE case_id IN (?)", ids);
            session.update("DELETE FROM dedup_case WHERE id IN (?)", ids);
        }
        return ids.size();
    }

    public int deleteTombstones(String scope, long before, int limit) {
        return deleteOld("dedup_tombstone", "subject_hash", "changed_ms", scope, before, limit);
    }

    public int deletePassed(String scope, long before, int limit) {
        return deleteOld("dedup_passed", "passed_hash", "stored_ms", scope, before, limit);
    }

    private int deleteOld(String table, String key, String time, String scope, long before, int limit) {
        List<UUID> old = session.hashes(
                "SELECT %s FROM %s WHERE scope = ? AND %s < ? LIMIT ?".formatted(key, table, time),
                scope,
                before,
                limit);
        return old.isEmpty()
                ? 0
                : session.update("DELETE FROM %s WHERE %s IN (?) AND %s < ?".formatted(table, key, time), old, before);
    }
}
