package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.TombstoneRules.Deletion;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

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

    public void write(String scope, @Nullable String tenant, UUID subject, Deletion deletion) {
        new Columns()
                .set("scope", scope)
                .set("tenant", tenant)
                .set("last_position", deletion.tombstone().toString())
                .set("refilled", deletion.refilled())
                .set("stale_copy", Objects.toString(deletion.staleCopy(), null))
                .setTime("changed_ms", Duration.ZERO)
                .put(session, "dedup_tombstone", "subject_hash", subject);
    }
}
