package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/** The statements on keys whose outside effects may have happened in a stretch that the database has lost. */
public record SuspectTable(Session session) {
    /** A key's last attempt from before the loss of this epoch. */
    public record Suspect(long epoch, int attempt) {}

    public @Nullable Suspect read(UUID key) {
        return CollectionUtils.firstElement(session.query(
                "SELECT epoch, attempt FROM dedup_suspect WHERE key_hash = ?",
                (row, n) -> new Suspect(row.getLong(1), row.getInt(2)),
                key));
    }

    public void write(UUID key, Suspect suspect) {
        new Columns()
                .set("epoch", suspect.epoch())
                .set("attempt", suspect.attempt())
                .put(session, "dedup_suspect", "key_hash", key);
    }

    /** Deletes some whose work is over. */
    public void deleteLeftOvers() {
        session.deleteByKey("dedup_suspect", "key_hash", session.hashes("""
            SELECT key_hash FROM dedup_suspect s WHERE (SELECT COUNT(*) FROM dedup_inbox i
                WHERE i.key_hash = s.key_hash AND i.state NOT IN ('SUCCEEDED', 'DISCARDED')) = 0 LIMIT 10000"""));
    }
}
