package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.Optional;

/** The statements on relays. A turn only saves copies: the order of sends holds however many instances relay at once. */
public record RelayTable(Session session) {
    /** The relays that have overdue sends, and that nobody is at. */
    static final String DUE = "FROM dedup_relay r WHERE due_ms <= {now} AND EXISTS (SELECT 1 FROM dedup_outbox o WHERE "
            + OutboxTable.OVERDUE.formatted("r.relay", OutboxTable.OVERDUE_MILLIS) + ")";

    /** Throws {@link LostRace} if another instance has just done so. */
    public void register(String relay, String cluster) {
        if (session.number("SELECT COUNT(*) FROM dedup_relay WHERE relay = ?", relay) == 0) {
            session.update(
                    "INSERT INTO dedup_relay (relay, cluster, owner, due_ms) VALUES (?, ?, 0, 0)", relay, cluster);
        } else {
            session.update("UPDATE dedup_relay SET cluster = ? WHERE relay = ?", cluster, relay);
        }
    }

    /** Takes the turn if it is free, or keeps it if it is this owner's. */
    public boolean takeTurn(String relay, long owner, Duration length) {
        String sql = """
                UPDATE dedup_relay SET owner = ?, due_ms = GREATEST(due_ms + 1, {now} + ?)
                WHERE relay = ? AND (owner = ? OR due_ms <= {now})
                """;
        return 1 == session.update(sql, owner, length.toMillis(), relay, owner);
    }

    public void endTurn(String relay, long owner) {
        session.update("UPDATE dedup_relay SET due_ms = {now} WHERE relay = ? AND owner = ?", relay, owner);
    }

    /** Returns the cluster of a relay whose sends have waited this long without anybody taking a turn. */
    public Optional<String> clusterIfAbandoned(String relay, Duration time) {
        String sql = "SELECT cluster FROM dedup_relay r WHERE relay = ? AND due_ms < {now} - ?"
                + " AND EXISTS (SELECT 1 FROM dedup_outbox o WHERE " + OutboxTable.OVERDUE.formatted("r.relay", "?")
                + ")";
        return session.query(sql, (row, n) -> row.getString(1), relay, time.toMillis(), time.toMillis()).stream()
                .findFirst();
    }
}
