package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.TombstoneRules.Deletion;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;

/** The statements on the Kafka keys that have had a tombstone. */
public record TombstoneTable(Session session) {

    public List<Map.Entry<UUID, Deletion>> read(Collection<UUID> subjects) {
        return session.query(
                "SELECT subject_hash, last_position, refilled, stale_copy FROM dedup_tombstone WHERE subject_hash IN (?)",
                (row, n) -> Map.entry(
                        Session.hash(row.getObject(1)),
                        new Deletion(
                                Position.parse(row.getString(2)),
                                row.getBoolean(3),
                                Position.parseOrNull(row.getString(4)))),
                subjects);
    }

    public void write(String scope, UUID subject, Deletion deletion) {
        Object[] values = {
            deletion.tombstone().toString(),
            deletion.refilled(),
            Objects.toString(deletion.staleCopy(), null),
            scope,
            subject
        };
        int known = session.update("""
                UPDATE dedup_tombstone
                SET last_position = ?, refilled = ?, stale_copy = ?, changed_ms = GREATEST(changed_ms + 1, {now})
                WHERE scope = ? AND subject_hash = ?
                """, values);
        if (known == 0) {
            session.update("""
                    INSERT INTO dedup_tombstone (last_position, refilled, stale_copy, scope, subject_hash, changed_ms)
                    VALUES (?, ?, ?, ?, ?, {now})
                    """, values);
        }
    }
}
