package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** The statements of a reset, which count and delete all that one scope has. */
public record ScopeRows(Session session) {
    /**
     * A scope's keys.
     *
     * @param running those whose attempt has not ended
     * @param lastChange by the database's clock
     */
    public record Keys(long count, long running, long lastChange) {}

    public Keys keys(String scope) {
        return session.waitingAtMost(300)
                .one(
                        "SELECT COUNT(*), COUNT(CASE WHEN state = 'PROCESSING' THEN 1 END), MAX(changed_ms) FROM dedup_inbox WHERE scope = ?",
                        (row, n) -> new Keys(row.getLong(1), row.getLong(2), row.getLong(3)),
                        scope);
    }

    public long cases(String scope, boolean open) {
        return session.number(
                "SELECT COUNT(*) FROM dedup_case WHERE scope = ? AND closed_ms IS " + (open ? "NULL" : "NOT NULL"),
                scope);
    }

    /** Returns keys with the times of their last change, oldest first. */
    public List<Map.Entry<UUID, Long>> oldestKeys(String scope, State state, long from, long before) {
        return session.query(
                "SELECT key_hash, changed_ms FROM dedup_inbox WHERE scope = ? AND state = ? AND changed_ms >= ? AND changed_ms < ? ORDER BY changed_ms LIMIT "
                        + Session.LONGEST_LIST,
                (row, n) -> Map.entry(Session.hash(row.getObject(1)), row.getLong(2)),
                scope,
                state,
                from,
                before);
    }

    /** Needs a transaction. Deletes some, and returns how many. */
    public int deleteClosedCases(String scope) {
        List<Long> ids = session.numbers(
                "SELECT id FROM dedup_case WHERE scope = ? AND closed_ms IS NOT NULL LIMIT " + Session.LONGEST_LIST,
                scope);
        return new ExpiredRows(session).deleteWithHistory(ids);
    }
}
