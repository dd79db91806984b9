package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.operator.Conflict;
import java.util.Collection;
import java.util.List;
import java.util.UUID;

/** The statements of an erasure. */
public record ErasedRows(Session session) {
    /** What stands in place of erased text. It is a stored format. */
    public static final String ERASED = "(erased)";

    /** Reads the whole scope. */
    public List<UUID> keysOfRecordKey(String scope, long digest) {
        return session.hashes(
                "SELECT key_hash FROM dedup_inbox WHERE scope = ? AND record_key_digest = ?", scope, digest);
    }

    /** An open case of version 1 has no digest, but the key's bytes. */
    public List<StoredCase> casesOfRecordKey(String scope, long digest, byte[] key) {
        return new CaseQueries(session)
                .where("scope = ? AND (record_key_digest = ? OR record_key = ?)", scope, digest, key);
    }

    /** Returns the cases of the keys, apart from those that are known to be of some Kafka key. */
    public List<StoredCase> casesOfNoKnownRecordKey(Collection<UUID> keys) {
        return new CaseQueries(session)
                .where("key_hash IN (?) AND record_key_digest IS NULL AND record_key IS NULL", keys);
    }

    public List<StoredCase> casesOfKeys(String scope, Collection<UUID> keys) {
        return new CaseQueries(session)
                .where("scope = ? AND (key_hash IN (?) OR former_key IN (?))", scope, keys, keys);
    }

    public boolean isErased(UUID key) {
        return new InboxTable(session)
                .status(key)
                .filter(status -> status.label().equals(ERASED))
                .isPresent();
    }

    /**
     * A conflict that stays open, as that of another Kafka key does, has a copy of the first record. This runs after the labels
     * have committed, and whoever stores such a copy looks at the label afterwards. So one of the two removes it.
     */
    public void eraseFirstRecords(Collection<UUID> keys) {
        session.update(
                "UPDATE dedup_case SET conflict = ?, differences = '' WHERE key_hash IN (?) AND conflict IS NOT NULL",
                Json.write(new Conflict(null, Original.NONE, List.of())),
                keys);
    }

    /** Leaves out rows whose attempt has not ended, and returns how many it has erased. */
    public int eraseKeys(Collection<UUID> keys) {
        return session.update("""
                UPDATE dedup_inbox SET key_label = ?, result = NULL, error = NULL, changed_ms = changed_ms + 1
                WHERE key_hash IN (?) AND state NOT IN ('PROCESSING', 'UNKNOWN')
                """, ERASED, keys);
    }

    /** Needs a transaction. Leaves out open cases, and returns how many it has erased. */
    public int eraseCases(List<Long> ids) {
        List<Long> closed =
                session.numbers("SELECT id FROM dedup_case WHERE id IN (?) AND closed_ms IS NOT NULL FOR UPDATE", ids);
        if (!closed.isEmpty()) {
            session.update("""
                    UPDATE dedup_case SET key_label = ?, error = ?, message_id = NULL, step = NULL, conflict = NULL,
                        differences = NULL, kept = 'ERASED', record_key = NULL, record_value = NULL, record_headers = NULL
                    WHERE id IN (?)
                    """, ERASED, ERASED, closed);
            session.update("UPDATE dedup_case_event SET note = ? WHERE case_id IN (?) AND note <> ''", ERASED, closed);
        }
        return closed.size();
    }
}
