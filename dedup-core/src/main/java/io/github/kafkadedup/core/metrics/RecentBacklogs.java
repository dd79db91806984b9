package io.github.kafkadedup.core.metrics;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.internal.runtime.Inbox;
import io.github.kafkadedup.core.internal.runtime.OpenScope;
import io.github.kafkadedup.core.internal.runtime.TenantDatabase;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The backlogs of all scopes, read on a thread of their own. A database that is away holds up that one, and no scrape. */
final class RecentBacklogs {
    private static final Duration FRESH = Duration.ofSeconds(2);
    private static final Duration WAITED_FOR = Duration.ofMillis(300);
    private static final Duration GIVEN_UP = Duration.ofSeconds(10);

    private final Engines engines;
    private volatile Map<String, Backlog> last = Map.of();
    private volatile Moment freshUntil = Moment.now();
    private CompletableFuture<?> reading = CompletableFuture.completedFuture(null);
    private Moment beganAt = Moment.now();

    RecentBacklogs(Engines engines) {
        this.engines = engines;
    }

    /** Starts to read them. It fails with an {@link InboxException} while the main database is away. */
    static CompletableFuture<Map<String, Backlog>> read(Engines engines) {
        CompletableFuture<Map<String, Backlog>> sum = read(engines, engines.inbox(), scope -> true);
        for (TenantDatabase database : engines.databases().byName().values()) {
            Inbox inbox = database.inbox();
            // An idle database is not asked, and one that does not answer is left out.
            if (inbox != null && database.mayHaveBacklog() && !database.isAway()) {
                sum = sum.thenCombine(
                        read(engines, inbox, scope -> scope.settings().hasTenants())
                                .exceptionally(away -> Map.of())
                                .completeOnTimeout(Map.of(), 3, TimeUnit.SECONDS),
                        (all, more) -> Stream.of(all, more)
                                .flatMap(each -> each.values().stream())
                                .collect(Collectors.toMap(Backlog::scope, each -> each, Backlog::plus)));
            }
        }
        return sum;
    }

    private static CompletableFuture<Map<String, Backlog>> read(
            Engines engines, Inbox inbox, Predicate<OpenScope> wanted) {
        return CompletableFuture.supplyAsync(
                () -> engines.scopes().values().stream()
                        .filter(wanted)
                        .map(OpenScope::name)
                        .collect(Collectors.toMap(
                                scope -> scope, inbox.store().tables().overview()::backlog)),
                task -> engines.scheduler().after(Duration.ZERO, task));
    }

    /** A quick reading serves the scrape that has started it, and a slow one the next. Empty while the database is away. */
    synchronized Optional<Backlog> of(String scope) {
        if (reading.isDone() && freshUntil.hasCome()) {
            beganAt = Moment.now();
            reading = read(engines).handle((all, failure) -> {
                last = failure == null ? all : Map.of();
                freshUntil = Moment.in(FRESH);
                return all;
            });
            reading.copy()
                    .completeOnTimeout(null, WAITED_FOR.toNanos(), TimeUnit.NANOSECONDS)
                    .join();
        }
        return !reading.isDone() && beganAt.isOlderThan(GIVEN_UP)
                ? Optional.empty()
                : Optional.ofNullable(last.get(scope));
    }
}
