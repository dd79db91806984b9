package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.RefusedSend;
import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The statements on sends that the broker has refused. An order has at most one: its oldest. */
public record RefusalTable(Session session) {
    private static final String SELECT = """
            SELECT o.id, o.scope, o.topic, o.stored_ms, f.tries, f.error,
                   (SELECT COUNT(*) FROM dedup_outbox b WHERE b.order_hash = o.order_hash AND b.id > o.id),
                   o.record_key, o.record_value, o.record_headers, o.tenant
            FROM dedup_refusal f JOIN dedup_outbox o ON o.id = f.send_id WHERE\s""";

    /** A refusal, and whether its next try is due. */
    public record Refusal(UUID order, long sendId, int tries, boolean due) {}

    public List<Refusal> ofOrders(Collection<UUID> orders) {
        return session.query(
                "SELECT order_hash, send_id, tries, retry_ms - {now} FROM dedup_refusal WHERE order_hash IN (?)",
                (row, n) ->
                        new Refusal(Session.hash(row.getObject(1)), row.getLong(2), row.getInt(3), row.getLong(4) <= 0),
                orders);
    }

    /** Throws {@link LostRace} if another instance has just written the order's first refusal. */
    public void write(Refusal refusal, String error, Duration retryIn) {
        new Columns()
                .set("send_id", refusal.sendId())
                .set("tries", refusal.tries())
                .set("error", error)
                .setTime("retry_ms", retryIn)
                .put(session, "dedup_refusal", "order_hash", refusal.order());
    }

    public void delete(List<UUID> orders) {
        session.deleteByKey("dedup_refusal", "order_hash", orders);
    }

    /** Deletes the refusals whose sends are gone, which a crash between the two deletes leaves. */
    public void deleteLeftOvers() {
        String sql = "SELECT order_hash FROM dedup_refusal f"
                + " WHERE (SELECT COUNT(*) FROM dedup_outbox o WHERE o.id = f.send_id) = 0 LIMIT ?";
        delete(session.hashes(sql, Session.LONGEST_LIST));
    }

    public List<RefusedSend> page(String scope, @Nullable String tenant, long afterId, int limit) {
        Owner owner = new Owner(scope, tenant);
        return session.query(
                SELECT + owner.condition() + " AND o.id > ? ORDER BY o.id LIMIT ?",
                RefusalTable::send,
                owner.and(afterId, limit));
    }

    /** Returns the order of a send that is refused. */
    public Optional<UUID> orderOf(long sendId) {
        String sql = "SELECT f.order_hash FROM dedup_outbox o JOIN dedup_refusal f ON f.order_hash = o.order_hash"
                + " WHERE o.id = ? AND f.send_id = o.id";
        return session.hashes(sql, sendId).stream().findFirst();
    }

    public void retryNow(UUID order) {
        session.update("UPDATE dedup_refusal SET retry_ms = 0, tries = 0 WHERE order_hash = ?", order);
    }

    private static RefusedSend send(ResultSet row, int number) throws SQLException {
        return new RefusedSend(
                row.getLong(1),
                row.getString(2),
                row.getString(3),
                CaseQueries.bytes(Original.Kept.ORIGINAL, row, 8),
                Instant.ofEpochMilli(row.getLong(4)),
                row.getInt(5),
                row.getString(6),
                row.getLong(7),
                row.getString(11));
    }
}
