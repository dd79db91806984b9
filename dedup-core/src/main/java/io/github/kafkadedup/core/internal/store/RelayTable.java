package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.Collection;
import java.util.Optional;

/** The statements on relays. A turn only keeps instances from all searching for the same overdue sends. */
public record RelayTable(Session session) {
    /** The relays that have overdue sends, and that nobody is at. */
    static final String DUE = "FROM dedup_relay r WHERE due_ms <= {now} AND EXISTS (SELECT 1 FROM dedup_outbox o WHERE "
            + OutboxTable.OVERDUE.formatted("r.relay", OutboxTable.OVERDUE_MILLIS) + ")";

    /** Digests by which another producer can be found for a relay whose own is gone. */
    public record Identity(String cluster, String name) {}

    /** Throws {@link LostRace} if another instance has just done so. */
    public void register(String relay, Identity identity) {
        Columns columns = new Columns().set("cluster", identity.cluster()).set("name", identity.name());
        if (!columns.updateIfThere(session, "dedup_relay", "relay", relay)) {
            columns.set("relay", relay).set("owner", 0).set("due_ms", 0).insert(session, "dedup_relay");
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

    /** Returns a relay's identity if sends of these scopes have waited this long without anybody taking its turn. */
    public Optional<Identity> ifAbandoned(String relay, Collection<String> scopes, Duration time) {
        String sql = "SELECT cluster, name FROM dedup_relay r WHERE relay = ? AND due_ms < {now} - ?"
                + " AND EXISTS (SELECT 1 FROM dedup_outbox o WHERE scope IN (?) AND "
                + OutboxTable.OVERDUE.formatted("r.relay", "?") + ")";
        return session
                .query(
                        sql,
                        (row, n) -> new Identity(row.getString(1), row.getString(2)),
                        relay,
                        time.toMillis(),
                        scopes,
                        time.toMillis())
                .stream()
                .findFirst();
    }
}
