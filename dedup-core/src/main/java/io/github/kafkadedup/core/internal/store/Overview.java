package io.github.kafkadedup.core.internal.store;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The statements that sum up scopes: what is due in them, and what is open. */
public record Overview(Session session) {
    /** A kind of background work, with the rows that call for it. */
    public enum Job {
        CASES("dedup_case", "due_ms"),
        PUBLISHING("dedup_case", "publish_ms"),
        EXPIRED_LEASES("dedup_inbox", "state = 'PROCESSING' AND lease_ms"),
        OVERDUE_HOOKS("dedup_hooks", "lease_ms"),
        PURGE("dedup_scope", "purge_due_ms"),
        POSTPONED("dedup_postponed WHERE scope = s.scope"),
        /** These two are no work. They are asked only of a tenant's database, to know how closely to watch it. */
        SOON_DUE("dedup_case WHERE scope = s.scope AND due_ms <= {now} + 60000"),
        OPEN(
                "dedup_case WHERE scope = s.scope AND closed_ms IS NULL UNION ALL SELECT 1 FROM dedup_outbox WHERE scope = s.scope"),
        /** These two always have a row, with that number of the scope's timeline. */
        EPOCH("epoch", 0),
        VERSION("version", 0),
        /** This one belongs to a relay instead of a scope. */
        SENDS;

        private final String query;

        Job() {
            query = "SELECT relay, '%s', 0 %s".formatted(name(), RelayTable.DUE);
        }

        Job(String rows) {
            query =
                    "SELECT s.scope, '%s', 0 FROM dedup_scope s WHERE s.scope IN (?) AND s.has_tenants AND EXISTS (SELECT 1 FROM %s)"
                            .formatted(name(), rows);
        }

        Job(String column, int absent) {
            query =
                    "SELECT s.scope, '%s', COALESCE(t.%s, %s) FROM dedup_scope s LEFT JOIN dedup_timeline t ON t.scope = s.scope WHERE s.scope IN (?)"
                            .formatted(name(), column, absent);
        }

        Job(String table, String due) {
            query = "SELECT DISTINCT scope, '%s', 0 FROM %s WHERE scope IN (?) AND %s <= {now}"
                    .formatted(name(), table, due);
        }
    }

    /** Work that is due, and the scope or relay whose it is. */
    public record Due(String owner, Job job, long number) {}

    /** One statement serves all scopes, so an idle application costs the same however many it has. */
    public List<Due> due(Collection<String> scopes) {
        List<Job> jobs = Stream.of(Job.values())
                .filter(job ->
                        session.databaseName() == null ? job != Job.SOON_DUE && job != Job.OPEN : job != Job.POSTPONED)
                .toList();
        Object[] lists = Collections.nCopies(jobs.size() - 1, scopes).toArray();
        return session.query(
                jobs.stream().map(job -> job.query).collect(joining(" UNION ALL ")),
                (row, n) -> new Due(row.getString(1), Job.valueOf(row.getString(2)), row.getLong(3)),
                lists);
    }

    public Backlog backlog(String scope) {
        return backlog(scope, null);
    }

    public Backlog backlog(String name, @Nullable String tenant) {
        Owner scope = new Owner(name, tenant);
        String open = "closed_ms IS NULL";
        List<Backlog.Count> counts = session.query(
                "SELECT reason, COUNT(*), {now} - MIN(opened_ms) FROM dedup_case WHERE " + scope.condition()
                        + " AND closed_ms IS NULL GROUP BY reason ORDER BY reason",
                (row, n) -> new Backlog.Count(
                        Reason.valueOf(row.getString(1)), row.getLong(2), Duration.ofMillis(row.getLong(3))),
                scope.and());
        Backlog.Share none = new Backlog.Share(0, Duration.ZERO);
        Backlog.Share waiting = counts.isEmpty() ? none : share(scope, open + " AND NOT " + CaseQueries.HAS_WORK);
        Duration oldestDue = counts.isEmpty()
                ? Duration.ZERO
                : share(scope, open + " AND due_ms IS NOT NULL").oldest();
        long notHeld = counts.stream()
                .filter(count -> count.reason() != Reason.HELD)
                .mapToLong(Backlog.Count::cases)
                .sum();
        Backlog.Share recovering = new Backlog.Share(Math.max(0, notHeld - waiting.cases()), oldestDue);
        Backlog.Share unpublished = share(scope, "publish_ms IS NOT NULL");
        return new Backlog(
                name,
                counts,
                waiting,
                recovering,
                unpublished.cases(),
                unpublished.oldest(),
                new OutboxTable(session).backlog(scope),
                new PostponedTable(session).backlog(scope));
    }

    private Backlog.Share share(Owner scope, String condition) {
        return session.one(
                "SELECT COUNT(*), {now} - MIN(opened_ms) FROM dedup_case WHERE " + scope.condition() + " AND "
                        + condition,
                (row, n) -> new Backlog.Share(row.getLong(1), Duration.ofMillis(row.getLong(2))),
                scope.and());
    }
}
