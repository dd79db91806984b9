package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.operator.Postponed;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The statements on postponed records. Those of one tenant and partition are a queue, in the order of their offsets. */
public record PostponedTable(Session session) {
    private static final int MOST_BYTES_A_STATEMENT = 4 << 20;

    /** One tenant's postponed records of one partition. */
    public record Queue(UUID hash, String tenant) {
        public static Queue of(String scope, String tenant, Partition partition) {
            return new Queue(
                    new Hasher()
                            .text(scope)
                            .text(tenant)
                            .text(partition.toString())
                            .uuid(),
                    tenant);
        }
    }

    /**
     * A postponed record.
     *
     * @param key that of its operation, when it came
     * @param stored by the main database's clock
     */
    public record Row(
            UUID hash,
            Queue queue,
            Position position,
            UUID key,
            @Nullable UUID order,
            @Nullable Long recordKeyDigest,
            long stored,
            Original bytes) {
        public int size() {
            return Stream.concat(
                            Stream.of(bytes.key(), bytes.value()),
                            bytes.headers().stream().map(Original.Header::value))
                    .mapToInt(part -> part == null ? 0 : part.length + 50)
                    .sum();
        }
    }

    /** Passes over those that are there already. Takes the name of their tenant's database. */
    public void insert(String scope, @Nullable String database, List<Row> rows) {
        String insert = """
                INSERT INTO dedup_postponed (record_hash, queue_hash, key_hash, order_hash, scope, tenant, database_name, topic, partition_no,
                    offset_no, timestamp_ms, stored_ms, record_key_digest, record_size, kept, record_key, record_value, record_headers) {rows}""";
        for (List<Row> some : Session.inParts(rows, Row::size, MOST_BYTES_A_STATEMENT)) {
            session.insertRows(
                    session.dialect().skippingExisting(insert),
                    "?" + ", ?".repeat(17),
                    some.stream().map(row -> new @Nullable Object[] {
                        row.hash(),
                        row.queue().hash(),
                        row.key(),
                        row.order(),
                        scope,
                        row.queue().tenant(),
                        database,
                        row.position().topic(),
                        row.position().partition(),
                        row.position().offset(),
                        row.position().timestamp(),
                        row.stored(),
                        row.recordKeyDigest(),
                        row.size(),
                        row.bytes().kept().name(),
                        row.bytes().key(),
                        row.bytes().value(),
                        Json.write(row.bytes().headers())
                    }));
        }
    }

    /** Returns those of the queues that have a record. Empty if none of the scope's has. */
    public Optional<Set<UUID>> withRecords(String scope, List<UUID> queues) {
        String first =
                "(SELECT queue_hash FROM dedup_postponed WHERE scope = ? AND queue_hash %s ORDER BY queue_hash, offset_no LIMIT 1)";
        Set<UUID> found = new HashSet<>();
        for (List<UUID> some : Session.inParts(queues, any -> 1, 50)) {
            // One step in the index for each, however long it is.
            found.addAll(session.hashes(
                    first.formatted("IS NOT NULL") + (" UNION ALL " + first.formatted("= ?")).repeat(some.size()),
                    Stream.concat(Stream.of(scope), some.stream().flatMap(queue -> Stream.<Object>of(scope, queue)))
                            .toArray()));
        }
        return Optional.of(found).filter(any -> !found.isEmpty());
    }

    /** Returns some of the queues behind one, in the order of their hashes. A long queue takes no more time than a short one. */
    public List<Queue> queuesAfter(String scope, UUID after) {
        String sql =
                "SELECT queue_hash, tenant FROM dedup_postponed WHERE scope = ? AND queue_hash > ? ORDER BY queue_hash, offset_no LIMIT 200";
        return session
                .query(sql, (row, n) -> new Queue(Session.hash(row.getObject(1)), row.getString(2)), scope, after)
                .stream()
                .distinct()
                .toList();
    }

    /** Returns the first records of a queue, and at least one however large that is. */
    public List<Row> front(String scope, Queue queue, int limit) {
        List<Map.Entry<UUID, Integer>> sizes = session.query(
                "SELECT record_hash, record_size FROM dedup_postponed WHERE scope = ? AND queue_hash = ? ORDER BY offset_no LIMIT ?",
                (row, n) -> Map.entry(Session.hash(row.getObject(1)), row.getInt(2)),
                scope,
                queue.hash(),
                limit);
        return sizes.isEmpty()
                ? List.of()
                : session.query(
                        """
                SELECT record_hash, topic, partition_no, offset_no, timestamp_ms, key_hash, order_hash, record_key_digest, stored_ms, kept,
                    record_key, record_value, record_headers FROM dedup_postponed WHERE record_hash IN (?) ORDER BY offset_no""",
                        (row, n) -> new Row(
                                Session.hash(row.getObject(1)),
                                queue,
                                new Position(row.getString(2), row.getInt(3), row.getLong(4), row.getLong(5)),
                                Session.hash(row.getObject(6)),
                                row.getObject(7) == null ? null : Session.hash(row.getObject(7)),
                                row.getObject(8, Long.class),
                                row.getLong(9),
                                CaseQueries.bytes(Original.Kept.valueOf(row.getString(10)), row, 11)),
                        Session.inParts(sizes, Map.Entry::getValue, MOST_BYTES_A_STATEMENT).get(0).stream()
                                .map(Map.Entry::getKey)
                                .toList());
    }

    /** Needs a transaction. They stay witnesses. Takes a time that is no earlier than any of theirs. */
    public void delete(String scope, List<UUID> records, long stored) {
        notePassed(scope, records, stored);
        session.deleteByKey("dedup_postponed", "record_hash", records);
    }

    /** Each gets a row. With one time for all, another instance's write behind a failover would vouch for what that has lost. */
    public void notePassed(String scope, List<UUID> witnesses, long stored) {
        for (List<UUID> some : Session.inParts(witnesses, any -> 1, Session.LONGEST_LIST)) {
            session.deleteByKey("dedup_passed", "passed_hash", some);
            session.insertRows(
                    "INSERT INTO dedup_passed (passed_hash, scope, stored_ms) {rows}",
                    "?, ?, ?",
                    some.stream().map(hash -> new Object[] {hash, scope, stored}));
        }
    }

    List<UUID> presentOrPassed(List<UUID> witnesses) {
        return session.hashes(
                "SELECT record_hash FROM dedup_postponed WHERE record_hash IN (?) UNION ALL SELECT passed_hash FROM dedup_passed WHERE passed_hash IN (?)",
                witnesses,
                witnesses);
    }

    /** Returns the least offset that is postponed, for each partition that has one. */
    public Map<Partition, Long> firstOffsets(String scope) {
        Map<Partition, Long> first = new HashMap<>();
        session.query(
                """
                SELECT topic, partition_no, (SELECT MIN(offset_no) FROM dedup_postponed w WHERE w.scope = p.scope AND w.topic = p.topic AND w.partition_no = p.partition_no)
                FROM dedup_progress p WHERE scope = ?""",
                (row, n) -> first.put(
                        new Partition(row.getString(1), row.getInt(2)), row.getObject(3) == null ? -1 : row.getLong(3)),
                scope);
        first.values().removeIf(offset -> offset < 0);
        return first;
    }

    /** Returns how long the oldest record for a database has waited, or zero. One without a database's name may be for any. */
    public Duration longestWait(String scope, @Nullable String database) {
        String sql = "SELECT {now} - MIN(stored_ms) FROM dedup_postponed WHERE scope = ? AND database_name ";
        return Duration.ofMillis(Math.max(
                session.number(sql + "IS NULL", scope),
                database == null ? 0 : session.number(sql + "= ?", scope, database)));
    }

    Backlog.Share backlog(Owner owner) {
        return session.one(
                "SELECT COUNT(*), {now} - MIN(stored_ms) FROM dedup_postponed WHERE " + owner.condition(),
                (row, n) -> new Backlog.Share(row.getLong(1), Duration.ofMillis(Math.max(0, row.getLong(2)))),
                owner.and());
    }

    /** Counts them by tenant, the longest wait first. Takes null for all tenants. */
    public List<Postponed> byTenant(String scope, @Nullable String tenant, int limit) {
        Owner owner = new Owner(scope, tenant);
        return session.query(
                "SELECT tenant, database_name, COUNT(*), {now} - MIN(stored_ms) FROM dedup_postponed WHERE "
                        + owner.condition() + " GROUP BY tenant, database_name ORDER BY 4 DESC LIMIT ?",
                (row, n) -> new Postponed(
                        row.getString(1),
                        row.getString(2),
                        row.getLong(3),
                        Duration.ofMillis(Math.max(0, row.getLong(4)))),
                owner.and(limit));
    }

    /** Returns each one's hash and the time at which it was stored. The column is {@code tenant}, {@code key_hash} or {@code record_key_digest}. */
    public Map<UUID, Long> withAnyOf(String scope, String column, List<?> values) {
        return session
                .query(
                        "SELECT record_hash, stored_ms FROM dedup_postponed WHERE scope = ? AND " + column + " IN (?)",
                        (row, n) -> Map.entry(Session.hash(row.getObject(1)), row.getLong(2)),
                        scope,
                        values)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }
}
