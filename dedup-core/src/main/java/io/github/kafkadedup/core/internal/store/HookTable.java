package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;

/** The statements on work that has committed, and whose after-commit hooks have not ended yet. */
public record HookTable(Session session) {
    /** Goes into the work's transaction. */
    public void expect(String scope, List<UUID> keys, Duration lease) {
        session.update(
                "INSERT INTO dedup_hooks (key_hash, scope, lease_ms) VALUES (?, ?, {now} + ?)"
                        + ",(?, ?, {now} + ?)".repeat(keys.size() - 1),
                keys.stream()
                        .sorted()
                        .flatMap(key -> Stream.of(key, scope, lease.toMillis()))
                        .toArray());
    }

    /** Returns how many of the keys were still waited for. */
    public int end(List<UUID> keys) {
        return session.deleteByKey("dedup_hooks", "key_hash", keys);
    }

    public List<UUID> overdue(String scope) {
        return session.query(
                "SELECT key_hash FROM dedup_hooks WHERE scope = ? AND lease_ms <= {now} LIMIT " + Session.LONGEST_LIST,
                (row, n) -> Session.hash(row.getObject(1)),
                scope);
    }
}
