package io.github.kafkadedup.core.metrics;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.internal.runtime.OpenScope;
import io.github.kafkadedup.core.operator.Loss;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;

/**
 * How the library is doing. Nothing here is cured by a restart, so the status is never DOWN.
 *
 * @param status UP, or DEGRADED during a scope's outage, while Redis, the database or a compensation topic is away,
 *     while stored sends do not get through, and while lost records are read again. Open cases are only details
 */
public record HealthReport(String status, Map<String, Object> details) {
    /** Asks the database now. If that is away, or takes over five seconds, the report says so. */
    public static HealthReport of(Deduplicator deduplicator) {
        Map<String, Object> details = new LinkedHashMap<>();
        Engines engines = Engines.of(deduplicator);
        boolean degraded = engines.redis().map(lock -> lock.isUnavailable()).orElse(false);
        details.put("lock", engines.redis().isEmpty() ? "none" : degraded ? "redis, not answering" : "redis");
        Map<String, Object> scopes = new LinkedHashMap<>();
        details.put("scopes", scopes);
        try {
            Map<String, Backlog> backlogs =
                    RecentBacklogs.read(engines).orTimeout(5, TimeUnit.SECONDS).join();
            for (OpenScope scope : engines.scopes().values()) {
                Backlog backlog = backlogs.get(scope.name());
                if (backlog == null) {
                    continue;
                }
                Map<String, Object> facts = new LinkedHashMap<>();
                facts.put("openCases", backlog.total());
                facts.put("waitingForAPerson", backlog.waiting().cases());
                facts.put("recovering", backlog.recovering().cases());
                facts.put("held", backlog.lag().cases());
                facts.put("oldestCaseSeconds", backlog.oldest().toSeconds());
                facts.put("unpublishedCases", backlog.unpublished());
                facts.put("waitingSends", backlog.sends().waiting());
                facts.put("refusedSends", backlog.sends().refused());
                degraded |= backlog.sends().refused() > 0
                        || backlog.sends().oldest().toMinutes() > 0;
                Optional<String> undelivered = engines.inbox()
                        .outbox()
                        .problem()
                        .filter(any -> backlog.sends().waiting() > 0);
                if (undelivered.isPresent()) {
                    facts.put("outbox", undelivered.get());
                    degraded = true;
                }
                String problem = scope.stats().publishing().last();
                if (problem != null && backlog.unpublished() > 0) {
                    facts.put("relay", problem);
                    degraded = true;
                }
                if (scope.outage().isOn()) {
                    facts.put("outageSeconds", scope.outage().length().toSeconds());
                    degraded = true;
                }
                Loss loss = scope.losses().loss().orElse(null);
                if (loss != null) {
                    facts.put(
                            "loss",
                            Map.of(
                                    "noticed",
                                    loss.noticed().toString(),
                                    "records",
                                    loss.records(),
                                    "gone",
                                    loss.gone(),
                                    "left",
                                    loss.left()));
                    degraded |= !loss.over();
                }
                scopes.put(scope.name(), facts);
            }
        } catch (CompletionException e) {
            details.put("database", "not answering");
            degraded = true;
        }
        return new HealthReport(degraded ? "DEGRADED" : "UP", details);
    }
}
