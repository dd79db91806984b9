package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;

/** The statements on runs that have begun and not ended: crash marks, which commit, and proofs that a transaction still stands, which do not. */
public record RunTable(Session session) {
    /** Returns how often each of the runs has begun, for those that have a row. */
    public Map<UUID, Integer> starts(Collection<UUID> runs) {
        String sql = "SELECT run_hash, starts FROM dedup_run WHERE run_hash IN (?)";
        return session.query(sql, (row, n) -> Map.entry(Session.hash(row.getObject(1)), row.getInt(2)), runs).stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    public void write(UUID run, int starts, boolean hasRow) {
        Columns columns = new Columns().set("starts", starts).setTime("started_ms", Duration.ZERO);
        if (hasRow) {
            columns.update(session, "dedup_run", "run_hash = ?", run);
        } else {
            columns.set("run_hash", run).insert(session, "dedup_run");
        }
    }

    public void writeProof(UUID proof) {
        write(proof, 0, false);
    }

    public int delete(List<UUID> runs) {
        return session.deleteByKey("dedup_run", "run_hash", runs);
    }

    public boolean beganBefore(UUID run, Duration ago) {
        return 0
                < session.number(
                        "SELECT COUNT(*) FROM dedup_run WHERE run_hash = ? AND started_ms < {now} - ?",
                        run,
                        ago.toMillis());
    }

    public void deleteOlderThan(Duration age) {
        // Read first, because a DELETE would wait for the rows of work that is running.
        String sql = "SELECT run_hash FROM dedup_run WHERE started_ms < {now} - ? LIMIT 10000";
        delete(session.hashes(sql, age.toMillis()));
    }
}
