package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * The statements on journals. None runs in the work's transaction: under snapshot isolation that could not touch rows
 * which its own steps have written since it began.
 */
public record StepTable(Session session) {
    private static final int LEFT_OVERS_AT_A_TIME = 10_000;

    /** An entry of one key's journal. */
    public record Row(UUID key, StepEntry entry) {}

    public List<StepEntry> journal(UUID key) {
        return session.query(
                "SELECT step_no, name, state, attempt, on_doubt, has_result, result FROM dedup_step WHERE key_hash = ? ORDER BY step_no",
                (row, n) -> new StepEntry(
                        row.getInt(1),
                        row.getString(2),
                        StepEntry.Stage.valueOf(row.getString(3)),
                        row.getInt(4),
                        StepEntry.OnDoubt.valueOf(row.getString(5)),
                        row.getBoolean(6),
                        row.getBytes(7)),
                key);
    }

    /**
     * Adds each entry whose attempt has the claim, and tells which those are or, for several, may throw {@link LostRace}. The lock makes whoever ends that attempt
     * wait, so the next attempt sees the entry.
     */
    public List<Boolean> begin(List<Row> starts) {
        String insert =
                "INSERT INTO dedup_step (key_hash, attempt, step_no, name, state, on_doubt, has_result, changed_ms) ";
        String select = """
            SELECT key_hash, attempt, ?, ?, ?, ?, ?, {now} FROM dedup_inbox
            WHERE key_hash = ? AND attempt = ? AND state = 'PROCESSING' FOR UPDATE""";

        List<@Nullable Object[]> rows = arguments(starts, (key, entry) -> new @Nullable Object[] {
            entry.number(), entry.name(), entry.stage(), entry.onDoubt(), entry.hasResult(), key, entry.attempt()
        });
        if (rows.size() == 1 || !session.dialect().unitesLockingSelects()) {
            return session.updateEach(insert + select, rows);
        }
        String union = String.join(" UNION ALL ", Collections.nCopies(rows.size(), "(" + select + ")"));
        int written = session.update(
                insert + union, rows.stream().flatMap(Arrays::stream).toArray());
        LostRace.unless(written == starts.size());
        return Collections.nCopies(written, true);
    }

    /** Also counts if it is FINISHED already: by a verdict, or by a try whose answer was lost. */
    public List<Boolean> finish(List<Row> ends) {
        String sql = """
                UPDATE dedup_step SET state = ?, result = ?, changed_ms = GREATEST(changed_ms + 1, {now})
                WHERE key_hash = ? AND step_no = ? AND attempt = ?
                """;
        List<@Nullable Object[]> rows = arguments(ends, (key, entry) ->
                new @Nullable Object[] {entry.stage(), entry.result(), key, entry.number(), entry.attempt()});
        // The first goes alone, with the planner's setting, which then holds for the batch of the others.
        List<Boolean> changed = new ArrayList<>(List.of(1 == session.updateSmallTable(sql, rows.get(0))));
        changed.addAll(session.updateEach(sql, rows.subList(1, rows.size())));
        return changed;
    }

    private static List<@Nullable Object[]> arguments(
            List<Row> rows, BiFunction<UUID, StepEntry, @Nullable Object[]> values) {
        return rows.stream().map(row -> values.apply(row.key(), row.entry())).toList();
    }

    /** Replaces an entry, or with null deletes it, unless it has changed since it was read. */
    public boolean replace(UUID key, StepEntry read, @Nullable StepEntry next) {
        String unchanged = "key_hash = ? AND step_no = ? AND attempt = ? AND state = ?";
        Object[] arguments = {key, read.number(), read.attempt(), read.stage()};
        return 1
                == (next == null
                        ? session.update("DELETE FROM dedup_step WHERE " + unchanged, arguments)
                        : columns(next).update(session, "dedup_step", unchanged, arguments));
    }

    /** Adds an entry on a person's word. */
    public void insert(UUID key, StepEntry entry) {
        columns(entry)
                .set("key_hash", key)
                .set("step_no", entry.number())
                .set("name", entry.name())
                .insert(session, "dedup_step");
    }

    private static Columns columns(StepEntry entry) {
        return new Columns()
                .set("state", entry.stage())
                .set("attempt", entry.attempt())
                .set("on_doubt", entry.onDoubt())
                .set("has_result", entry.hasResult())
                .set("result", entry.result())
                .setTime("changed_ms", Duration.ZERO);
    }

    public void delete(List<UUID> keys) {
        session.deleteByKey("dedup_step", "key_hash", keys);
    }

    /** Returns calls that have failed behind a step this long ago, and have no case. */
    public List<InboxTable.Labelled> neverRetried(String scope, Duration age) {
        return new InboxTable(session).labelled("""
                key_hash IN (SELECT key_hash FROM dedup_step WHERE state <> 'NO_EFFECT')
                AND scope = ? AND state = 'FAILED' AND first_position IS NULL AND changed_ms < {now} - ?
                AND NOT EXISTS (SELECT 1 FROM dedup_case c WHERE c.key_hash = i.key_hash AND c.closed_ms IS NULL) LIMIT 10000
                """, scope, age.toMillis());
    }

    /** Deletes the journals of work that is over, which a crash after its commit leaves. Tells whether there may be more. */
    public boolean deleteLeftOvers() {
        String sql = """
                SELECT DISTINCT key_hash FROM dedup_step s
                WHERE (SELECT COUNT(*) FROM dedup_inbox i
                       WHERE i.key_hash = s.key_hash AND i.state NOT IN ('SUCCEEDED', 'DISCARDED')) = 0
                LIMIT ?
                """;
        List<UUID> keys = session.hashes(sql, LEFT_OVERS_AT_A_TIME);
        delete(keys);
        return keys.size() == LEFT_OVERS_AT_A_TIME;
    }
}
