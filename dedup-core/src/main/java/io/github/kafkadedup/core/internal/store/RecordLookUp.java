package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.spi.Operation;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * What the inbox and the cases say about a record that has no others to share round trips with, read in one.
 *
 * @param hasCase whether its position has a case
 * @param orderHasCase whether its topic and Kafka key have an open one
 */
public record RecordLookUp(@Nullable InboxRow row, boolean hasCase, boolean orderHasCase) {
    private static final String SELECT =
            """
            SELECT %s, (SELECT first_position FROM dedup_case WHERE %s) AS case_position,
                (SELECT id FROM dedup_case WHERE %s) AS first_case
            FROM (SELECT 1 AS one) o LEFT JOIN dedup_inbox i ON key_hash = ?
            """.formatted(InboxTable.COLUMNS, CaseQueries.ANY_AMONG_POSITIONS, CaseQueries.FIRST_IN_ORDER);

    static RecordLookUp read(Session session, String scope, Operation operation) {
        String position = operation.position();
        UUID order = operation.order();
        return session.one(SELECT, RecordLookUp::of, scope, position, position, order, order, operation.hash());
    }

    private static RecordLookUp of(ResultSet row, int number) throws SQLException {
        return new RecordLookUp(
                row.getObject(1) == null ? null : InboxTable.row(row, number),
                row.getObject("case_position") != null,
                row.getObject("first_case") != null);
    }
}
