package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.key.Fingerprint;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.support.DataAccessUtils;

/** The statements that read cases. */
final class CaseQueries {
    private static final String SELECT = """
            SELECT id, scope, first_position, reason, key_hash, key_label, key_source, message_id, attempt, error,
                   contested, kept, opened_ms, due_ms, closed_ms, version, asks_left, tries_left, order_hash,
                   fingerprint, fingerprint_method, decisions
            FROM dedup_case WHERE\s""";

    private final Session session;

    CaseQueries(Session session) {
        this.session = session;
    }

    List<StoredCase> where(String condition, @Nullable Object... arguments) {
        return session.query(SELECT + condition, CaseQueries::stored, arguments);
    }

    @Nullable
    StoredCase byId(long id) {
        return DataAccessUtils.singleResult(where("id = ?", id));
    }

    @Nullable
    StoredCase at(String scope, String position) {
        return DataAccessUtils.singleResult(where("scope = ? AND first_position = ?", scope, position));
    }

    Map<String, StoredCase> at(String scope, Collection<String> positions) {
        Map<String, StoredCase> cases = new HashMap<>();
        where("scope = ? AND first_position IN (?)", scope, positions)
                .forEach(found -> cases.put(found.view().position(), found));
        return cases;
    }

    /** A locking read, since under REPEATABLE READ a plain one would miss a case opened while the work ran. */
    List<StoredCase> lockOpen(UUID key) {
        return where("key_hash = ? AND closed_ms IS NULL FOR UPDATE", key);
    }

    List<StoredCase> due(String scope, int limit) {
        return where("scope = ? AND due_ms <= {now} ORDER BY due_ms LIMIT ?", scope, limit);
    }

    List<StoredCase> unpublished(String scope, int limit) {
        return where("scope = ? AND publish_ms <= {now} ORDER BY publish_ms LIMIT ?", scope, limit);
    }

    /** Returns those of the orders that have an open case. */
    List<UUID> occupied(Collection<UUID> orders) {
        return session.query(
                "SELECT DISTINCT order_hash FROM dedup_case WHERE order_hash IN (?) AND closed_ms IS NULL",
                (row, n) -> requireNonNull(Dialect.hash(row, "order_hash")),
                orders);
    }

    Rules.Queue queue(UUID order, UUID ownKey, int maxHeld) {
        return session.query(
                        """
                SELECT COUNT(*), COUNT(CASE WHEN reason = 'HELD' THEN 1 END) FROM dedup_case
                WHERE order_hash = ? AND closed_ms IS NULL AND key_hash <> ?
                """,
                        (row, n) -> row.getLong(1) == 0
                                ? Rules.Queue.EMPTY
                                : row.getLong(2) < maxHeld ? Rules.Queue.WAITING : Rules.Queue.FULL,
                        order,
                        ownKey)
                .get(0);
    }

    /** Returns the open cases of one order, oldest first. */
    List<StoredCase> inOrder(UUID order, int limit) {
        return where("order_hash = ? AND closed_ms IS NULL ORDER BY id LIMIT ?", order, limit);
    }

    Original original(long id) {
        List<Original> found = session.query(
                "SELECT kept, record_key, record_value, record_headers FROM dedup_case WHERE id = ?",
                (row, n) -> {
                    Original.Header[] headers =
                            (Original.Header[]) Json.read(row.getBytes("record_headers"), Original.Header[].class);
                    return new Original(
                            Original.Kept.valueOf(row.getString("kept")),
                            row.getBytes("record_key"),
                            row.getBytes("record_value"),
                            headers == null ? List.of() : List.of(headers));
                },
                id);
        return found.isEmpty() ? Original.NONE : found.get(0);
    }

    List<Case.Event> history(long id) {
        return session.query(
                "SELECT at_ms, actor, action, note FROM dedup_case_event WHERE case_id = ? ORDER BY id",
                (row, n) -> new Case.Event(
                        Instant.ofEpochMilli(row.getLong(1)), row.getString(2), row.getString(3), row.getString(4)),
                id);
    }

    Backlog backlog(String scope) {
        List<Backlog.Count> open = session.query(
                """
                SELECT reason, COUNT(*), {now} - MIN(opened_ms) FROM dedup_case
                WHERE scope = ? AND closed_ms IS NULL GROUP BY reason ORDER BY reason
                """,
                (row, n) -> new Backlog.Count(
                        Reason.valueOf(row.getString(1)), row.getLong(2), Duration.ofMillis(row.getLong(3))),
                scope);
        return session.query(
                        "SELECT COUNT(*), {now} - MIN(opened_ms) FROM dedup_case WHERE scope = ? AND publish_ms IS NOT NULL",
                        (row, n) -> new Backlog(scope, open, row.getLong(1), Duration.ofMillis(row.getLong(2))),
                        scope)
                .get(0);
    }

    private static StoredCase stored(ResultSet row, int number) throws SQLException {
        Case view = new Case(
                row.getLong("id"),
                row.getString("scope"),
                row.getString("first_position"),
                Reason.valueOf(row.getString("reason")),
                new Key(
                        requireNonNull(Dialect.hash(row, "key_hash")),
                        row.getString("key_label"),
                        KeySource.valueOf(row.getString("key_source"))),
                row.getString("message_id"),
                row.getInt("attempt"),
                row.getString("error"),
                row.getBoolean("contested"),
                row.getInt("decisions"),
                Original.Kept.valueOf(row.getString("kept")),
                Instant.ofEpochMilli(row.getLong("opened_ms")),
                instant(row, "due_ms"),
                instant(row, "closed_ms"));
        return new StoredCase(
                view,
                row.getInt("version"),
                row.getInt("asks_left"),
                row.getInt("tries_left"),
                Dialect.hash(row, "order_hash"),
                new Fingerprint(row.getLong("fingerprint"), row.getInt("fingerprint_method")));
    }

    private static @Nullable Instant instant(ResultSet row, String column) throws SQLException {
        long millis = row.getLong(column);
        return row.wasNull() ? null : Instant.ofEpochMilli(millis);
    }
}
