package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.spi.Message;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The statements on stored sends. */
public record OutboxTable(Session session) {
    /** How many sends or orders one statement takes. */
    public static final int LONGEST_LIST = Session.LONGEST_LIST;

    private static final int MOST_BYTES_A_STATEMENT = 4 << 20;
    private static final int READ_AT_ONCE = 4096;
    private static final String INSERT = """
            INSERT INTO dedup_outbox (order_hash, relay, topic, partition_no, timestamp_ms, record_size,
                                      record_key, record_value, record_headers, scope, tenant, stored_ms)
            {rows}""";

    private static final String SELECT =
            "SELECT id, order_hash, topic, partition_no, timestamp_ms, record_size, relay, stored_ms, ";
    private static final String BYTES = "record_key, record_value, record_headers";
    private static final String BYTES_IF_SMALL =
            BYTES.replaceAll("\\w+", "CASE WHEN record_size <= " + READ_AT_ONCE + " THEN $0 END");

    /** Takes a relay and an age in milliseconds. A refused send is not overdue before its next try, nor are those behind it. */
    static final String OVERDUE = """
            o.relay = %s AND o.stored_ms < {now} - %s
            AND NOT EXISTS (SELECT 1 FROM dedup_refusal f WHERE f.order_hash = o.order_hash AND f.retry_ms > {now})
            """;

    /** The instance that stored a send has this long to deliver it, before others look for it. */
    static final int OVERDUE_MILLIS = 2000;

    /** A send on its way into the table. */
    public record Entry(String relay, UUID order, Message message) {}

    /** A send as it was read. A large one comes without its bytes. */
    public record Row(long id, UUID order, String relay, long stored, Message message) {
        public boolean hasBytes() {
            return message.bytes().kept().hasBytes();
        }
    }

    /** Ids rise in the order of the list. */
    public void insert(String scope, @Nullable String tenant, List<Entry> entries) {
        Session.inParts(entries, entry -> entry.message().size(), MOST_BYTES_A_STATEMENT)
                .forEach(some -> insertAtOnce(scope, tenant, some));
    }

    private void insertAtOnce(String scope, @Nullable String tenant, List<Entry> entries) {
        session.insertRows(
                INSERT,
                "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now}",
                entries.stream().map(entry -> {
                    Message message = entry.message();
                    Original bytes = message.bytes();
                    return new @Nullable Object[] {
                        entry.order(),
                        entry.relay(),
                        message.topic(),
                        message.partition(),
                        message.timestamp(),
                        message.size(),
                        bytes.key(),
                        bytes.value(),
                        Json.write(bytes.headers()),
                        scope,
                        tenant
                    };
                }));
    }

    /** Returns the sends of these orders, order by order and oldest first, so that the limit cuts only the last order short. */
    public List<Row> ofOrders(Collection<UUID> orders, int limit) {
        String sql =
                SELECT + BYTES_IF_SMALL + " FROM dedup_outbox WHERE order_hash IN (?) ORDER BY order_hash, id LIMIT ?";
        return session.query(sql, (row, n) -> row(row, row.getInt(6) <= READ_AT_ONCE), orders, limit);
    }

    public List<Row> withBytes(Collection<Long> ids) {
        return session.query(SELECT + BYTES + " FROM dedup_outbox WHERE id IN (?)", (row, n) -> row(row, true), ids);
    }

    private static Row row(ResultSet row, boolean hasBytes) throws SQLException {
        Message message = new Message(
                row.getString(3),
                row.getObject(4, Integer.class),
                row.getObject(5, Long.class),
                hasBytes ? CaseQueries.bytes(Original.Kept.ORIGINAL, row, 9) : Original.NONE,
                row.getInt(6));
        return new Row(row.getLong(1), Session.hash(row.getObject(2)), row.getString(7), row.getLong(8), message);
    }

    /** A send that its own instance should have delivered by now. */
    public record Overdue(long id, UUID order, String topic) {}

    public List<Overdue> overdue(String relay, long afterId) {
        return session.query(
                "SELECT id, order_hash, topic FROM dedup_outbox o WHERE id > ? AND "
                        + OVERDUE.formatted("?", OVERDUE_MILLIS) + "ORDER BY id LIMIT " + LONGEST_LIST,
                (row, n) -> new Overdue(row.getLong(1), Session.hash(row.getObject(2)), row.getString(3)),
                afterId,
                relay);
    }

    /** By their time too. After a failover in the middle of a round, newer sends may have the same ids. */
    public int deleteDelivered(List<Row> rows) {
        return session.deleteByKey(
                "dedup_outbox",
                "id",
                rows.stream().map(Row::id).toList(),
                " AND stored_ms <= ?",
                rows.stream().mapToLong(Row::stored).max().orElse(0));
    }

    public int delete(List<Long> ids) {
        return session.deleteByKey("dedup_outbox", "id", ids);
    }

    Backlog.Outbox backlog(Owner owner) {
        return session.one(
                """
                SELECT COUNT(*), {now} - MIN(stored_ms), (SELECT COUNT(*) FROM dedup_refusal f JOIN dedup_outbox s ON s.id = f.send_id WHERE %1$s)
                FROM dedup_outbox WHERE %1$s
                """.formatted(owner.condition()),
                (row, n) -> new Backlog.Outbox(row.getLong(1), Duration.ofMillis(row.getLong(2)), row.getLong(3)),
                owner.and(owner.and()));
    }
}
