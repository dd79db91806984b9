package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Original.Kept;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Queue;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.Tries;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.support.DataAccessUtils;
import org.springframework.util.CollectionUtils;

/** The statements that read cases. */
public record CaseQueries(Session session) {
    private static final String SELECT = """
            SELECT id, scope, first_position, reason, key_hash, key_label, key_source, message_id, tenant, attempt, error,
                   contested, kept, corrected, opened_ms, due_ms, closed_ms, version, asks_left, tries_left, order_hash,
                   fingerprint, fingerprint_method, decisions, failures, step, retry_until_ms - {now} AS retry_left
            FROM dedup_case WHERE\s""";

    /** What {@link CaseState#hasWork} says of an open case. */
    static final String HAS_WORK =
            "(NOT contested AND CASE WHEN reason = 'UNKNOWN' THEN asks_left ELSE tries_left END > 0)";

    /**
     * Takes an order twice, and finds its open cases, oldest first. With an equality, PostgreSQL would look for a busy key's along
     * the primary key, through all older cases. With IS NULL it would sort the whole queue, and so would MariaDB with BETWEEN.
     */
    private static final String IN_ORDER =
            "order_hash >= ? AND order_hash <= ? AND COALESCE(closed_ms, 0) <= 0 ORDER BY order_hash, id";

    static final String FIRST_IN_ORDER = IN_ORDER + " LIMIT 1";

    /** Finds a case from one position to another, as text. Without the order a planner may scan the table, in the hope of an early hit. */
    static final String ANY_AMONG_POSITIONS =
            "scope = ? AND first_position BETWEEN ? AND ? ORDER BY first_position LIMIT 1";

    List<StoredCase> where(String condition, @Nullable Object... arguments) {
        return session.query(SELECT + condition, CaseQueries::stored, arguments);
    }

    public @Nullable StoredCase byId(long id) {
        return DataAccessUtils.singleResult(where("id = ?", id));
    }

    public @Nullable StoredCase at(String scope, String position) {
        return DataAccessUtils.singleResult(where("scope = ? AND first_position = ?", scope, position));
    }

    public @Nullable StoredCase at(String scope, Position position) {
        return at(scope, position.toString());
    }

    public Map<Position, StoredCase> at(String scope, Collection<Position> positions) {
        List<String> texts = positions.stream().map(Position::toString).toList();
        return where("scope = ? AND first_position IN (?)", scope, texts).stream()
                .collect(Collectors.toMap(StoredCase::recordPosition, found -> found));
    }

    /** A locking read, since under REPEATABLE READ a plain one would miss a case opened while the work ran. */
    public List<StoredCase> lockOpen(UUID key) {
        return where("key_hash = ? AND closed_ms IS NULL FOR UPDATE", key);
    }

    public List<StoredCase> lockOpen(long id) {
        return where("id = ? AND closed_ms IS NULL FOR UPDATE", id);
    }

    public List<StoredCase> ofKeys(String scope, Collection<UUID> keys, int limit) {
        return where("scope = ? AND key_hash IN (?) ORDER BY id LIMIT ?", scope, keys, limit);
    }

    /** Returns open conflicts that have not been compared in this way. */
    public List<StoredCase> conflictsToCompare(String scope, int comparison, long afterId, int limit) {
        return where(
                "scope = ? AND closed_ms IS NULL AND reason = 'CONFLICT' AND (compared_with IS NULL OR compared_with <> ?) AND id > ? ORDER BY id LIMIT ?",
                scope,
                comparison,
                afterId,
                limit);
    }

    public @Nullable Conflict conflict(long id) {
        String sql = "SELECT conflict FROM dedup_case WHERE id = ? AND conflict IS NOT NULL";
        return (Conflict) Json.read(
                CollectionUtils.firstElement(session.query(sql, (row, n) -> row.getBytes(1), id)), Conflict.class);
    }

    /** Counts the open cases that hold later records back. */
    public long ordered(String scope) {
        return session.number(
                "SELECT COUNT(*) FROM dedup_case WHERE scope = ? AND closed_ms IS NULL AND order_hash IS NOT NULL",
                scope);
    }

    public long lastId() {
        return session.number("SELECT COALESCE(MAX(id), 0) FROM dedup_case");
    }

    public boolean hasBeenDecided(UUID key) {
        return !where("key_hash = ? AND decisions > 0", key).isEmpty();
    }

    /** Tells whether a person or a reconciler has ever said that an attempt at the key did not happen. */
    public boolean hasBeenDenied(UUID key) {
        String sql = "SELECT COUNT(*) FROM dedup_case c JOIN dedup_case_event e ON e.case_id = c.id"
                + " WHERE c.key_hash = ? AND e.action = ?";
        return session.number(sql, key, HistoryEntry.actionOf(Decision.DID_NOT_HAPPEN)) > 0;
    }

    /** Returns cases that wait out a failure or a "cannot tell" and, if asked, those that could not be read. */
    public List<StoredCase> backingOff(String scope, boolean alsoUnreadable, long afterId, int limit) {
        String which = "(%s AND (failures > 0 OR (reason = 'UNKNOWN' AND due_ms > {now})))".formatted(HAS_WORK)
                + (alsoUnreadable ? " OR (reason = 'FAILED' AND tries_left = 0 AND retry_until_ms > {now})" : "");
        return where(
                "scope = ? AND closed_ms IS NULL AND (" + which + ") AND id > ? ORDER BY id LIMIT ?",
                scope,
                afterId,
                limit);
    }

    /** Returns cases that sleep although nothing stands in front of them. */
    public List<StoredCase> overslept(Collection<String> scopes, int limit) {
        return where("scope IN (?) AND closed_ms IS NULL AND due_ms IS NULL AND " + HAS_WORK + """
                 AND NOT EXISTS (SELECT 1 FROM dedup_case f
                                 WHERE f.order_hash = dedup_case.order_hash AND f.id < dedup_case.id AND f.closed_ms IS NULL)
                LIMIT ?""", scopes, limit);
    }

    public List<StoredCase> due(String scope, int limit) {
        return where("scope = ? AND due_ms <= {now} ORDER BY due_ms LIMIT ?", scope, limit);
    }

    public List<StoredCase> unpublished(String scope, int limit) {
        return where("scope = ? AND publish_ms <= {now} ORDER BY publish_ms LIMIT ?", scope, limit);
    }

    /** Returns those of the orders that have an open case. */
    public List<UUID> ordersWithCases(Collection<UUID> orders) {
        String sql = "SELECT DISTINCT order_hash FROM dedup_case WHERE order_hash IN (?) AND closed_ms IS NULL";
        return session.hashes(sql, orders);
    }

    public Queue queue(UUID order, UUID ownKey, int maxHeld) {
        String sql = """
                SELECT COUNT(*), COUNT(CASE WHEN reason = 'HELD' THEN 1 END) FROM dedup_case
                WHERE order_hash = ? AND closed_ms IS NULL AND key_hash <> ?
                """;
        return session.one(sql, (row, n) -> Queue.of(row.getLong(1), row.getLong(2), maxHeld), order, ownKey);
    }

    /** Returns the oldest open case of one order. */
    public @Nullable StoredCase firstInOrder(UUID order) {
        return CollectionUtils.firstElement(where(FIRST_IN_ORDER, order, order));
    }

    /** Returns the open cases of one order, oldest first. */
    public List<StoredCase> inOrder(UUID order, int limit) {
        return where(IN_ORDER + " LIMIT ?", order, order, limit);
    }

    public Original original(long id) {
        String sql = "SELECT record_key, record_value, record_headers, kept, corrected FROM dedup_case WHERE id = ?";
        return session.query(sql, (row, n) -> bytes(kept(row), row, 1), id).stream()
                .findFirst()
                .orElse(Original.NONE);
    }

    private static Kept kept(ResultSet row) throws SQLException {
        Kept kept = Kept.valueOf(row.getString("kept"));
        return kept.hasBytes() && row.getBoolean("corrected") ? Kept.CORRECTED : kept;
    }

    /** Reads key, value and headers from three columns in a row. */
    static Original bytes(Original.Kept kept, ResultSet row, int column) throws SQLException {
        var headers = (Original.Header[]) Json.read(row.getBytes(column + 2), Original.Header[].class);
        return new Original(
                kept, row.getBytes(column), row.getBytes(column + 1), headers == null ? List.of() : List.of(headers));
    }

    public List<Case.Event> history(long id) {
        return session.query(
                "SELECT at_ms, actor, action, note FROM dedup_case_event WHERE case_id = ? ORDER BY id",
                CaseQueries::event,
                id);
    }

    static Case.Event event(ResultSet row, int number) throws SQLException {
        return new Case.Event(
                Instant.ofEpochMilli(row.getLong("at_ms")),
                row.getString("actor"),
                row.getString("action"),
                row.getString("note"));
    }

    private static StoredCase stored(ResultSet row, int number) throws SQLException {
        Duration timeLeft = row.getObject("retry_left") == null ? null : Duration.ofMillis(row.getLong("retry_left"));
        CaseState state = new CaseState(
                Reason.valueOf(row.getString("reason")),
                row.getObject("closed_ms") == null,
                row.getBoolean("contested"),
                row.getInt("asks_left"),
                new Tries(row.getInt("tries_left"), row.getInt("failures"), timeLeft),
                null);
        Case view = new Case(
                row.getLong("id"),
                row.getString("scope"),
                row.getString("first_position"),
                state.reason(),
                new Key(
                        Session.hash(row.getObject("key_hash")),
                        row.getString("key_label"),
                        KeySource.valueOf(row.getString("key_source"))),
                row.getString("message_id"),
                row.getString("tenant"),
                row.getInt("attempt"),
                row.getString("step"),
                row.getString("error"),
                state.contested(),
                row.getInt("decisions"),
                kept(row),
                Instant.ofEpochMilli(row.getLong("opened_ms")),
                instant(row, "due_ms"),
                state.open() && !state.hasWork(),
                instant(row, "closed_ms"));
        Object order = row.getObject("order_hash");
        return new StoredCase(
                view,
                Position.parseOrNull(view.position()),
                state,
                row.getInt("version"),
                order == null ? null : Session.hash(order),
                new Fingerprint(row.getLong("fingerprint"), row.getInt("fingerprint_method")));
    }

    private static @Nullable Instant instant(ResultSet row, String column) throws SQLException {
        long millis = row.getLong(column);
        return row.wasNull() ? null : Instant.ofEpochMilli(millis);
    }
}
