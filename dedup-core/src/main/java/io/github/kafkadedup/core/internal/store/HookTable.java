package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.List;
import java.util.UUID;

/** The statements on work that has committed, and whose after-commit hooks have not ended yet. */
public record HookTable(Session session) {
    /** Goes into the work's transaction. */
    public void expect(String scope, List<UUID> keys, Duration lease) {
        session.insertRows(
                "INSERT INTO dedup_hooks (key_hash, scope, lease_ms) {rows}",
                "?, ?, {now} + ?",
                keys.stream().sorted().map(key -> new Object[] {key, scope, lease.toMillis()}));
    }

    /** Returns how many of the keys were still waited for. */
    public int end(List<UUID> keys) {
        return session.deleteByKey("dedup_hooks", "key_hash", keys);
    }

    public List<UUID> overdue(String scope) {
        return session.hashes(
                "SELECT key_hash FROM dedup_hooks WHERE scope = ? AND lease_ms <= {now} LIMIT " + Session.LONGEST_LIST,
                scope);
    }
}
