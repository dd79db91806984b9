package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.key.Position;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One pass over what a scope no longer has to remember, a small batch at a time. Rows that are PROCESSING or UNKNOWN,
 * have an open case, or whose record can still come, stay.
 */
final class Purge {
    private static final int BATCH = 1000;

    private final Database database;
    private final String scope;
    private final long before;
    private final Predicate<Position> stillInSource;
    private final Deque<State> states = new ArrayDeque<>(List.of(State.SUCCEEDED, State.DISCARDED, State.FAILED));
    // Skips the old rows that have to stay, and the dead index entries of those already gone.
    private long from;
    private int sparedAtFrom;
    private long afterCase;
    private long rows;
    private long cases;
    private long spared;

    private record Expired(UUID key, long changed, @Nullable String position) {}

    Purge(Database database, String scope, Duration retention, Predicate<Position> stillInSource) {
        this.database = database;
        this.scope = scope;
        this.stillInSource = stillInSource;
        this.before = database.run(session -> session.number("SELECT {now}")) - retention.toMillis();
    }

    /** Deletes one batch, and tells whether there may be more. */
    boolean step() {
        if (states.isEmpty()) {
            return deleteClosedCases()
                    || database.run(session -> new TombstoneTable(session).purge(scope, before, BATCH)) == BATCH;
        }
        if (!deleteRows(states.element())) {
            states.remove();
            from = 0;
            sparedAtFrom = 0;
        }
        return true;
    }

    Operator.Purged total() {
        return new Operator.Purged(rows, cases);
    }

    /** Tells whether the pass had to read many rows that it could not delete. */
    boolean sparedMany() {
        return spared > BATCH;
    }

    /** A broker counts retention from a record's timestamp, which its producer may have set in the future. */
    private boolean canGo(@Nullable String text) {
        Position position = Position.parseOrNull(text);
        boolean stays = position != null && (position.timestamp() >= before || stillInSource.test(position));
        spared += stays ? 1 : 0;
        return !stays;
    }

    private boolean deleteRows(State state) {
        List<Expired> expired = database.run(session -> session.query(
                """
                SELECT key_hash, changed_ms, first_position FROM dedup_inbox i
                WHERE scope = ? AND state = ? AND changed_ms >= ? AND changed_ms < ?
                  AND (SELECT COUNT(*) FROM dedup_case c WHERE c.key_hash = i.key_hash AND c.closed_ms IS NULL) = 0
                ORDER BY changed_ms LIMIT ? OFFSET ?
                """,
                (row, n) ->
                        new Expired(requireNonNull(Dialect.hash(row, "key_hash")), row.getLong(2), row.getString(3)),
                scope,
                state,
                from,
                before,
                BATCH,
                sparedAtFrom));
        List<UUID> keys = new ArrayList<>();
        for (Expired row : expired) {
            // A whole batch of records can share one millisecond.
            sparedAtFrom = row.changed() == from ? sparedAtFrom : 0;
            from = row.changed();
            if (canGo(row.position())) {
                keys.add(row.key());
            } else {
                sparedAtFrom++;
            }
        }
        if (!keys.isEmpty()) {
            // Every change of a row moves its time, so a row that has come to life meanwhile stays.
            rows += database.run(session ->
                    session.update("DELETE FROM dedup_inbox WHERE key_hash IN (?) AND changed_ms < ?", keys, before));
        }

        return expired.size() == BATCH;
    }

    private boolean deleteClosedCases() {
        String done = "closed_ms < ? AND due_ms IS NULL AND publish_ms IS NULL";
        List<Map.Entry<Long, String>> closed = database.run(session -> session.query(
                "SELECT id, first_position FROM dedup_case WHERE scope = ? AND id > ? AND " + done
                        + " ORDER BY id LIMIT ?",
                (row, n) -> Map.entry(row.getLong(1), row.getString(2)),
                scope,
                afterCase,
                before,
                BATCH));
        List<Long> expired = closed.stream()
                .filter(each -> canGo(each.getValue()))
                .map(Map.Entry::getKey)
                .toList();
        if (!expired.isEmpty()) {
            cases += database.transaction(session -> {
                // A case that has been opened again meanwhile stays.
                List<Long> ids = session.query(
                        "SELECT id FROM dedup_case WHERE id IN (?) AND " + done + " FOR UPDATE",
                        (row, n) -> row.getLong(1),
                        expired,
                        before);
                if (!ids.isEmpty()) {
                    session.update("DELETE FROM dedup_case_event WHERE case_id IN (?)", ids);
                    session.update("DELETE FROM dedup_case WHERE id IN (?)", ids);
                }
                return ids.size();
            });
        }
        afterCase = closed.isEmpty() ? afterCase : closed.get(closed.size() - 1).getKey();
        return closed.size() == BATCH;
    }
}
