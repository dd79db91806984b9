package io.github.kafkadedup.core;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * How the library is doing. Nothing here is cured by a restart, so the status is never DOWN.
 *
 * @param status UP, or DEGRADED while Redis, the database or a compensation topic is away. Open cases are only details
 */
public record HealthReport(String status, Map<String, Object> details) {
    public static HealthReport of(Deduplicator deduplicator) {
        Map<String, Object> details = new LinkedHashMap<>();
        boolean degraded = deduplicator.lock().map(lock -> lock.isSick()).orElse(false);
        details.put("lock", deduplicator.lock().isEmpty() ? "none" : degraded ? "redis, not answering" : "redis");
        Map<String, Object> scopes = new LinkedHashMap<>();
        details.put("scopes", scopes);
        try {
            for (ScopeContext scope : deduplicator.scopes()) {
                Backlog backlog =
                        scope.database().run(session -> session.caseQueries().backlog(scope.name()));
                Map<String, Object> facts = new LinkedHashMap<>();
                facts.put("openCases", backlog.total());
                facts.put("oldestCaseSeconds", backlog.oldest().toSeconds());
                facts.put("unpublishedCases", backlog.unpublished());
                String problem = scope.stats().relayProblem();
                if (problem != null && backlog.unpublished() > 0) {
                    facts.put("relay", problem);
                    degraded = true;
                }
                scopes.put(scope.name(), facts);
            }
        } catch (InboxException e) {
            details.put("database", "not answering");
            degraded = true;
        }
        return new HealthReport(degraded ? "DEGRADED" : "UP", details);
    }
}
