package io.github.kafkadedup.core.internal.store;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.operator.Activity;
import io.github.kafkadedup.core.operator.CaseLine;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The statements that list, group and count cases for people. */
public record CaseLists(Session session) {
    /** Makes one line of a count by reason, type of error and differences. */
    public interface Group<T> {
        T of(Reason reason, String errorType, long cases, String differences);
    }

    private List<StoredCase> where(String condition, @Nullable Object... arguments) {
        return new CaseQueries(session).where(condition, arguments);
    }

    public List<StoredCase> page(CaseFilter filter, long afterId, int limit) {
        List<Object> arguments = new ArrayList<>();
        String condition = condition(filter, arguments) + " AND id > ? ORDER BY id LIMIT ?";
        Collections.addAll(arguments, afterId, limit);
        return where(condition, arguments.toArray());
    }

    /** Returns the cases that were closed before the given one, or the last of all, latest first. */
    public List<StoredCase> closed(String scope, @Nullable String tenant, @Nullable Case before, int limit) {
        Owner owner = new Owner(scope, tenant);
        long time = before == null || before.closed() == null
                ? Long.MAX_VALUE
                : before.closed().toEpochMilli();
        // The index has all that is needed for the order, so only the rows of the page are read.
        List<Long> ids = session.numbers(
                "SELECT id FROM dedup_case WHERE " + owner.condition()
                        + " AND closed_ms <= ? AND (closed_ms < ? OR id < ?) ORDER BY closed_ms DESC, id DESC LIMIT ?",
                owner.and(time, time, before == null ? 0 : before.id(), limit));
        return ids.isEmpty() ? List.of() : where("id IN (?) ORDER BY closed_ms DESC, id DESC", ids);
    }

    public <T> List<T> groups(CaseFilter filter, Group<T> group) {
        List<Object> arguments = new ArrayList<>();
        String sql = """
                SELECT reason, kind, COUNT(*), fields
                FROM (SELECT reason, %s AS kind, COALESCE(differences, '') AS fields FROM dedup_case WHERE %s) c
                GROUP BY reason, kind, fields ORDER BY 3 DESC, 1, 2, 4 LIMIT 100
                """.formatted(CaseTable.WITHOUT_MESSAGE.formatted("error"), condition(filter, arguments));
        return session.query(
                sql,
                (row, n) ->
                        group.of(Reason.valueOf(row.getString(1)), row.getString(2), row.getLong(3), row.getString(4)),
                arguments.toArray());
    }

    /** Returns an SQL condition, and appends its parameters to the list. */
    private static String condition(CaseFilter filter, List<Object> arguments) {
        Map<String, @Nullable Object> tests = new LinkedHashMap<>();
        tests.put("scope = ?", filter.scope());
        tests.put("tenant = ?", filter.tenant());
        tests.put("reason = ?", filter.reason());
        tests.put("POSITION(? IN error) > 0", filter.errorContains());
        tests.put(CaseTable.WITHOUT_MESSAGE.formatted("error") + " = ?", filter.errorType());
        tests.put("COALESCE(differences, '') = ?", filter.differences());
        tests.put("opened_ms >= ?", filter.openedFrom());
        tests.put("opened_ms < ?", filter.openedBefore());
        tests.values().removeIf(Objects::isNull);
        tests.values().forEach(value -> arguments.add(value instanceof Instant time ? time.toEpochMilli() : value));
        String which = filter.standing() != null
                ? "closed_ms IS NULL AND " + condition(filter.standing())
                : filter.includeClosed() ? "1 = 1" : "closed_ms IS NULL";
        return Stream.concat(Stream.of(which), tests.keySet().stream()).collect(Collectors.joining(" AND "));
    }

    private static String condition(CaseFilter.Standing standing) {
        return switch (standing) {
            case FOR_A_PERSON -> "reason <> 'HELD' AND NOT " + CaseQueries.HAS_WORK;
            case RECOVERING -> "reason <> 'HELD' AND " + CaseQueries.HAS_WORK;
            case HELD -> "reason = 'HELD'";
        };
    }

    public List<CaseLine> lines(List<Case> cases) {
        if (cases.isEmpty()) {
            return List.of();
        }
        Map<Long, Case> byId = cases.stream().collect(Collectors.toMap(Case::id, parked -> parked, (one, same) -> one));
        Map<Long, CaseLine> lines = new HashMap<>();
        String sql = """
                SELECT c.id, c.differences, e.at_ms, e.actor, e.action, e.note,
                       (SELECT MIN(f.id) FROM dedup_case f WHERE f.order_hash = c.order_hash AND f.closed_ms IS NULL) AS front
                FROM dedup_case c LEFT JOIN dedup_case_event e
                  ON e.id = (SELECT MAX(l.id) FROM dedup_case_event l WHERE l.case_id = c.id)
                WHERE c.id IN (?)
                """;
        session.query(sql, (row, n) -> line(requireNonNull(byId.get(row.getLong(1))), row), byId.keySet())
                .forEach(line -> lines.put(line.parked().id(), line));
        return cases.stream()
                .map(parked -> lines.getOrDefault(parked.id(), new CaseLine(parked, null, null, "")))
                .toList();
    }

    private static CaseLine line(Case parked, ResultSet row) throws SQLException {
        long front = row.getLong("front");
        return new CaseLine(
                parked,
                parked.isOpen() && front > 0 && front < parked.id() ? front : null,
                parked.isOpen() || row.getString("action") == null ? null : CaseQueries.event(row, 0),
                requireNonNullElse(row.getString("differences"), ""));
    }

    /** Counts for each stretch of time, the present one last. */
    public List<Activity> activity(String scope, Duration stretch, int stretches) {
        long step = stretch.toMillis();
        long first = (session.number("SELECT {now}") / step - stretches + 1) * step;
        Map<Long, Long> opened = countBy("opened_ms", scope, first, step);
        Map<Long, Long> closed = countBy("closed_ms", scope, first, step);
        return Stream.iterate(first, from -> from + step)
                .limit(stretches)
                .map(from -> new Activity(
                        Instant.ofEpochMilli(from), opened.getOrDefault(from, 0L), closed.getOrDefault(from, 0L)))
                .toList();
    }

    private Map<Long, Long> countBy(String time, String scope, long first, long step) {
        String sql = """
                SELECT began, COUNT(*) FROM (SELECT %1$s - MOD(%1$s, %2$s) AS began FROM dedup_case WHERE scope = ? AND %1$s >= ?) c
                GROUP BY began
                """.formatted(time, step);
        return session.query(sql, (row, n) -> Map.entry(row.getLong(1), row.getLong(2)), scope, first).stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }
}
