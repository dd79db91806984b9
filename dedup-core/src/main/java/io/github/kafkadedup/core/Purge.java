package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.UUID;

/**
 * One pass over what a scope no longer has to remember, a small batch at a time. Rows that are PROCESSING or UNKNOWN,
 * or have an open case, stay.
 */
final class Purge {
    private static final int BATCH = 1000;

    private final Database database;
    private final String scope;
    private final long before;
    private final Deque<State> states = new ArrayDeque<>(List.of(State.SUCCEEDED, State.DISCARDED, State.FAILED));
    // Skips the old rows that have to stay, and the dead index entries of those already gone.
    private long from;
    private long rows;
    private long cases;

    private record Expired(UUID key, long changed) {}

    Purge(Database database, String scope, Duration retention) {
        this.database = database;
        this.scope = scope;
        this.before = database.run(session -> session.number("SELECT {now}")) - retention.toMillis();
    }

    /** Deletes one batch, and tells whether there may be more. */
    boolean step() {
        if (states.isEmpty()) {
            return deleteClosedCases();
        }
        if (!deleteRows(states.element())) {
            states.remove();
            from = 0;
        }
        return true;
    }

    Operator.Purged total() {
        return new Operator.Purged(rows, cases);
    }

    private boolean deleteRows(State state) {
        List<Expired> expired = database.run(session -> session.query(
                """
                SELECT key_hash, changed_ms FROM dedup_inbox i
                WHERE scope = ? AND state = ? AND changed_ms >= ? AND changed_ms < ?
                  AND (SELECT COUNT(*) FROM dedup_case c WHERE c.key_hash = i.key_hash AND c.closed_ms IS NULL) = 0
                ORDER BY changed_ms LIMIT ?
                """,
                (row, n) -> new Expired(requireNonNull(Dialect.hash(row, "key_hash")), row.getLong("changed_ms")),
                scope,
                state,
                from,
                before,
                BATCH));
        if (!expired.isEmpty()) {
            List<UUID> keys = expired.stream().map(Expired::key).toList();
            // Every change of a row moves its time, so a row that has come to life meanwhile stays.
            rows += database.run(session ->
                    session.update("DELETE FROM dedup_inbox WHERE key_hash IN (?) AND changed_ms < ?", keys, before));
            from = expired.get(expired.size() - 1).changed();
        }
        return expired.size() == BATCH;
    }

    private boolean deleteClosedCases() {
        int deleted = database.transaction(session -> {
            List<Long> ids = session.query("""
                    SELECT id FROM dedup_case
                    WHERE scope = ? AND closed_ms < ? AND due_ms IS NULL AND publish_ms IS NULL LIMIT ? FOR UPDATE
                    """, (row, n) -> row.getLong(1), scope, before, BATCH);
            if (!ids.isEmpty()) {
                session.update("DELETE FROM dedup_case_event WHERE case_id IN (?)", ids);
                session.update("DELETE FROM dedup_case WHERE id IN (?)", ids);
            }
            return ids.size();
        });
        cases += deleted;
        return deleted == BATCH;
    }
}
