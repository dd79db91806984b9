package io.github.kafkadedup.core.metrics;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.internal.runtime.OpenScope;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * How the library is doing. Nothing here is cured by a restart, so the status is never DOWN.
 *
 * @param status UP, or DEGRADED during an outage, while Redis, a database or a compensation topic is away, while stored sends do not get
 *     through, while records have been postponed for over a minute, while lost records are read again, and while a scope
 *     has work left and no listener. Other open cases are only details
 */
public record HealthReport(String status, Map<String, Object> details) {
    private static final int MOST_NAMED = 20;

    /** Some details, and whether one of them is a trouble. */
    private static final class Facts {
        final Map<String, Object> all = new LinkedHashMap<>();
        boolean degraded;

        void put(String name, Object value, boolean isTrouble) {
            all.put(name, value);
            degraded |= isTrouble;
        }
    }

    /** Asks the databases now. If the main one is away, or takes over five seconds, the report says so. */
    public static HealthReport of(Deduplicator deduplicator) {
        Engines engines = Engines.of(deduplicator);
        Facts facts = new Facts();
        boolean lockAway = engines.redis().map(lock -> lock.isUnavailable()).orElse(false);
        facts.put("lock", engines.redis().isEmpty() ? "none" : lockAway ? "redis, not answering" : "redis", lockAway);
        Facts scopes = new Facts();
        try {
            Map<String, Backlog> backlogs =
                    RecentBacklogs.read(engines).orTimeout(5, TimeUnit.SECONDS).join();
            engines.scopes().values().stream()
                    .filter(scope -> backlogs.containsKey(scope.name()))
                    .forEach(scope -> {
                        Facts own = of(engines, scope, requireNonNull(backlogs.get(scope.name())));
                        scopes.put(scope.name(), own.all, own.degraded);
                    });
        } catch (CompletionException e) {
            facts.put("database", "not answering", true);
        }
        facts.put("scopes", scopes.all, scopes.degraded);
        Map<String, String> away = new TreeMap<>();
        engines.databases()
                .byName()
                .forEach((name, database) -> Optional.ofNullable(database.problem())
                        .filter(any -> away.size() < MOST_NAMED)
                        .ifPresent(why -> away.put(name, why)));
        if (!away.isEmpty()) {
            facts.put("databasesAway", away, true);
        }
        Map<String, Object> left = new TreeMap<>();
        engines.withoutListener()
                .found()
                .forEach((name, backlog) -> left.put(
                        name,
                        Map.of(
                                "openCases",
                                backlog.total(),
                                "waitingSends",
                                backlog.sends().waiting(),
                                "postponed",
                                backlog.postponed().cases())));
        if (!left.isEmpty()) {
            facts.put("withoutListener", left, true);
        }
        return new HealthReport(facts.degraded ? "DEGRADED" : "UP", facts.all);
    }

    private static Facts of(Engines engines, OpenScope scope, Backlog backlog) {
        Facts facts = new Facts();
        facts.all.put("openCases", backlog.total());
        facts.all.put("waitingForAPerson", backlog.waiting().cases());
        facts.all.put("recovering", backlog.recovering().cases());
        facts.all.put("held", backlog.lag().cases());
        facts.all.put("oldestCaseSeconds", backlog.oldest().toSeconds());
        facts.all.put("unpublishedCases", backlog.unpublished());
        facts.put(
                "waitingSends",
                backlog.sends().waiting(),
                backlog.sends().oldest().toMinutes() > 0);
        facts.put("refusedSends", backlog.sends().refused(), backlog.sends().refused() > 0);
        if (scope.settings().hasTenants()) {
            facts.put(
                    "postponed",
                    backlog.postponed().cases(),
                    backlog.postponed().oldest().toMinutes() > 0);
        }
        Stream.concat(Stream.of(engines.inbox()), engines.databases().inboxes())
                .flatMap(inbox -> inbox.outbox().problem().stream())
                .filter(any -> backlog.sends().waiting() > 0)
                .findFirst()
                .ifPresent(problem -> facts.put("outbox", problem, true));
        Optional.ofNullable(scope.stats().publishing().last())
                .filter(any -> backlog.unpublished() > 0)
                .ifPresent(problem -> facts.put("relay", problem, true));
        Duration outage = scope.outages().longest();
        if (!outage.isZero()) {
            facts.put("outageSeconds", outage.toSeconds(), true);
        }
        scope.losses()
                .forEach((database, watch) -> watch.loss()
                        .ifPresent(loss -> facts.put(
                                database.isEmpty() ? "loss" : "loss in " + database,
                                Map.of(
                                        "noticed",
                                        loss.noticed().toString(),
                                        "records",
                                        loss.records(),
                                        "gone",
                                        loss.gone(),
                                        "left",
                                        loss.left()),
                                !loss.over())));
        return facts;
    }
}
