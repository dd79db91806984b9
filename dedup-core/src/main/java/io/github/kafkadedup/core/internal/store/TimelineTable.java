package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.Progress;
import io.github.kafkadedup.core.internal.rules.Timeline;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;

/** The statements on each scope's timeline, and on its progress in each partition. Whoever changes either has locked the timeline. */
public record TimelineTable(Session session) {

    /** Needs a transaction. Loses a race if somebody else has just made the scope's row. */
    public Timeline lock(String scope) {
        // By itself. InnoDB would take its snapshot for a subquery before it waits for the lock, and miss the holder's
        // progress.
        if (session.numbers("SELECT epoch FROM dedup_timeline WHERE scope = ? FOR UPDATE", scope)
                .isEmpty()) {
            new Columns().set("scope", scope).insert(session, "dedup_timeline");
        }
        return read(scope);
    }

    public Timeline read(String scope) {
        String sql = """
            SELECT cache_id, epoch, version, purged_ms, lost_ms, since_ms, COALESCE(measured, TRUE), {now}
            FROM dedup_scope s LEFT JOIN dedup_timeline t ON t.scope = s.scope WHERE s.scope = ?""";
        return session
                .query(
                        sql,
                        (row, n) -> new Timeline(
                                row.getLong(1),
                                row.getLong(2),
                                row.getLong(3),
                                row.getLong(4),
                                row.getObject(5, Long.class),
                                row.getObject(6, Long.class),
                                row.getBoolean(7),
                                row.getLong(8)),
                        scope)
                .stream()
                .findFirst()
                .orElseThrow(
                        () -> new InboxException(
                                new IllegalStateException(
                                        "The database does not have the scope " + scope
                                                + ". It is being restored, or is another one. Restart the application once it is whole")));
    }

    public void write(String scope, Timeline timeline) {
        new Columns()
                .set("epoch", timeline.epoch())
                .set("version", timeline.version())
                .set("lost_ms", timeline.lostAt())
                .set("since_ms", timeline.since())
                .set("measured", timeline.measured())
                .update(session, "dedup_timeline", "scope = ?", scope);
    }

    public void notePurge(String scope, long before) {
        if (read(scope).purgedBefore() < before) {
            Store.retrying(() -> {
                new Columns().set("purged_ms", before).put(session, "dedup_timeline", "scope", scope);
                return true;
            });
        }
    }

    /** Says that no record of the loss at that time is postponed any more. */
    public void noteClear(String scope, long lostAt) {
        session.update(
                "UPDATE dedup_timeline SET clear_ms = ? WHERE scope = ? AND clear_ms < ?", lostAt, scope, lostAt);
    }

    public boolean isClear(String scope) {
        return session.number("SELECT COUNT(*) FROM dedup_timeline WHERE scope = ? AND lost_ms > clear_ms", scope) == 0;
    }

    public List<Progress> progress(String scope) {
        return session.query(
                """
            SELECT reader_hash, topic, partition_no, origin, passed, epoch, stage, lost_from, kept_from, lost_to, read_to, read_ms
            FROM dedup_progress WHERE scope = ?""",
                (row, n) -> new Progress(
                        Session.hash(row.getObject(1)),
                        new Partition(row.getString(2), row.getInt(3)),
                        row.getLong(4),
                        row.getLong(5),
                        row.getLong(6),
                        Progress.Stage.valueOf(row.getString(7)),
                        new Progress.Lost(
                                row.getLong(8), row.getLong(9), row.getLong(10), row.getLong(11), row.getLong(12))),
                scope);
    }

    /** Takes two statements, however many partitions have changed. */
    public void replace(String scope, List<Progress> old, List<Progress> changed) {
        session.deleteByKey(
                "dedup_progress",
                "reader_hash",
                old.stream().map(Progress::reader).toList());
        for (List<Progress> some : Session.inParts(changed, any -> 1, Session.LONGEST_LIST)) {
            session.insertRows(
                    """
                INSERT INTO dedup_progress (reader_hash, scope, topic, partition_no, origin, passed, epoch, stage, lost_from, kept_from,
                    lost_to, read_to, read_ms) {rows}""", "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?", some.stream().map(each -> new Object[] {
                        each.reader(),
                        scope,
                        each.partition().topic(),
                        each.partition().number(),
                        each.origin(),
                        each.passed(),
                        each.epoch(),
                        each.stage().name(),
                        each.lost().from(),
                        each.lost().keptFrom(),
                        each.lost().to(),
                        each.lost().readTo(),
                        each.lost().readAt()
                    }));
        }
    }

    /** Returns the offset of the partition's record that has succeeded last. It may read the whole scope. */
    public Optional<Long> lastSuccess(String scope, Partition partition) {
        String sql =
                "SELECT first_position FROM dedup_inbox WHERE scope = ? AND state = 'SUCCEEDED' AND POSITION(? IN first_position) = 1 ORDER BY changed_ms DESC LIMIT 1";
        return session.waitingAtMost(600).texts(sql, scope, partition + "/").stream()
                .map(text -> Position.parse(text).offset())
                .findFirst();
    }

    /** Returns the version that each of the witnesses has now, for those that are there. */
    public Map<UUID, Integer> find(String scope, List<Witness> witnesses) {
        List<UUID> keys = ofKind(witnesses, Witness.Kind.KEY).map(Witness::id).toList();
        List<Long> cases =
                ofKind(witnesses, Witness.Kind.CASE).map(Witness::caseId).toList();
        List<UUID> passing =
                ofKind(witnesses, Witness.Kind.PASSING).map(Witness::id).toList();
        Map<UUID, Integer> found = new HashMap<>();
        if (!passing.isEmpty()) {
            new PostponedTable(session).presentOrPassed(passing).forEach(id -> found.put(id, 0));
        }
        if (!keys.isEmpty()) {
            new InboxTable(session)
                    .read(keys).values().stream()
                            .map(Witness::of)
                            .forEach(each -> found.put(each.id(), each.version()));
        }
        if (!cases.isEmpty()) {
            new CaseQueries(session)
                    .where("id IN (?)", cases).stream()
                            .map(Witness::of)
                            .forEach(each -> found.put(each.id(), each.version()));
        }
        return found;
    }

    private static Stream<Witness> ofKind(List<Witness> witnesses, Witness.Kind kind) {
        return witnesses.stream().filter(each -> each.kind() == kind);
    }
}
