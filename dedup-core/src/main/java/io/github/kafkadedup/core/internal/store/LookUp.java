package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.spi.Operation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What one statement says about some operations. For the cases it takes two steps in an index, over the range from the least
 * position or order to the greatest. That is exact for one record, and for many it tells whether to look closer.
 *
 * @param caseNearPositions whether one of the live records may have a case
 * @param caseNearOrders whether the Kafka key of one may have an open case
 * @param moved those of their tenants that must not run in this database
 * @param epoch that of the scope's timeline
 * @param millis the database's clock
 */
public record LookUp(
        Map<UUID, InboxRow> rows,
        boolean caseNearPositions,
        boolean caseNearOrders,
        Set<String> moved,
        long epoch,
        long millis) {
    private static final String SELECT =
            """
        SELECT %s, case_position, first_case, scope_epoch, {now} AS read_ms FROM (SELECT
                (SELECT epoch FROM dedup_timeline WHERE scope = ?) AS scope_epoch, (SELECT first_position FROM dedup_case WHERE %s) AS case_position,
                     (SELECT id FROM dedup_case WHERE %s) AS first_case) o
        LEFT JOIN dedup_inbox i ON key_hash IN (?)
        """.formatted(InboxTable.COLUMNS, CaseQueries.ANY_AMONG_POSITIONS, CaseQueries.FIRST_IN_ORDER);

    private static final String OF_TENANTS =
            SELECT.replace("AS read_ms", "AS read_ms, (SELECT COUNT(*) FROM dedup_move WHERE tenant IN (?)) AS moves");
    private static final Comparator<UUID> AS_STORED = Comparator.comparing(
                    UUID::getMostSignificantBits, Long::compareUnsigned)
            .thenComparing(UUID::getLeastSignificantBits, Long::compareUnsigned);

    private record Line(
            @Nullable InboxRow row,
            boolean nearPositions,
            boolean nearOrders,
            boolean anyMoved,
            long epoch,
            long millis) {}

    /** Also reads the rows of the witnesses. */
    static LookUp read(Session session, String scope, List<Operation> operations, List<UUID> witnesses) {
        List<Operation> live = operations.stream().filter(Operation::isLive).toList();
        List<String> positions =
                live.stream().map(record -> record.recordPosition().toString()).toList();
        List<UUID> orders =
                live.stream().map(Operation::order).filter(Objects::nonNull).toList();
        List<String> tenants = operations.stream()
                .map(Operation::tenant)
                .filter(Objects::nonNull)
                .distinct()
                .toList();
        List<@Nullable Object> arguments = new ArrayList<>(tenants.isEmpty() ? List.of() : List.of(tenants));
        Collections.addAll(
                arguments,
                scope,
                scope,
                positions.isEmpty() ? null : Collections.min(positions),
                positions.isEmpty() ? null : Collections.max(positions),
                orders.isEmpty() ? null : Collections.min(orders, AS_STORED),
                orders.isEmpty() ? null : Collections.max(orders, AS_STORED),
                Stream.concat(operations.stream().map(Operation::hash), witnesses.stream())
                        .toList());
        // Other tenants' records wait while this one's database does not answer.
        List<Line> lines = (session.databaseName() == null ? session : session.waitingAtMost(2))
                .queryByKeys(
                        tenants.isEmpty() ? SELECT : OF_TENANTS,
                        (row, n) -> new Line(
                                row.getObject(1) == null ? null : InboxTable.row(row, n),
                                n == 0 && row.getObject("case_position") != null,
                                n == 0 && row.getObject("first_case") != null,
                                n == 0 && !tenants.isEmpty() && row.getLong("moves") > 0,
                                n == 0 ? row.getLong("scope_epoch") : 0,
                                n == 0 ? row.getLong("read_ms") : 0),
                        arguments.toArray());
        return new LookUp(
                lines.stream()
                        .map(Line::row)
                        .filter(Objects::nonNull)
                        .collect(Collectors.toMap(InboxRow::hash, row -> row)),
                lines.get(0).nearPositions(),
                lines.get(0).nearOrders(),
                lines.get(0).anyMoved() ? new MoveTable(session).among(tenants) : Set.of(),
                lines.get(0).epoch(),
                lines.get(0).millis());
    }

    /** Returns the database's time, but none from before the epoch, whose clock may have been ahead. */
    public long time() {
        return Math.max(millis, epoch);
    }

    public boolean hasMoved(Operation operation) {
        return operation.tenant() != null && moved.contains(operation.tenant());
    }
}
