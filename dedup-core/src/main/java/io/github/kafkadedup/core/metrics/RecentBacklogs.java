package io.github.kafkadedup.core.metrics;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.spi.Threads;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** The backlogs of all scopes, read on a thread of their own. A database that is away holds up that one, and no scrape. */
final class RecentBacklogs {
    private static final long FRESH = Duration.ofSeconds(2).toNanos();
    private static final long WAITED_FOR = Duration.ofMillis(300).toNanos();
    private static final long GIVEN_UP = Duration.ofSeconds(10).toNanos();
    private static final ThreadFactory THREADS = Threads.daemons("dedup-backlog-");

    private final Engines engines;
    private volatile Map<String, Backlog> last = Map.of();
    private volatile long endedAt = System.nanoTime() - FRESH;
    private CompletableFuture<?> reading = CompletableFuture.completedFuture(null);
    private long beganAt;

    RecentBacklogs(Engines engines) {
        this.engines = engines;
    }

    /** Starts to read them. It fails with an {@link InboxException} while the database is away. */
    static CompletableFuture<Map<String, Backlog>> read(Engines engines) {
        return CompletableFuture.supplyAsync(
                () -> engines.scopes().values().stream()
                        .collect(Collectors.toMap(
                                ScopeContext::name,
                                scope -> scope.tables().overview().backlog(scope.name()))),
                task -> THREADS.newThread(task).start());
    }

    /** A quick reading serves the scrape that has started it, and a slow one the next. Empty while the database is away. */
    synchronized Optional<Backlog> of(String scope) {
        if (reading.isDone() && System.nanoTime() - endedAt >= FRESH) {
            beganAt = System.nanoTime();
            reading = read(engines).handle((all, failure) -> {
                last = failure == null ? all : Map.of();
                endedAt = System.nanoTime();
                return all;
            });
            reading.copy()
                    .completeOnTimeout(null, WAITED_FOR, TimeUnit.NANOSECONDS)
                    .join();
        }
        return !reading.isDone() && System.nanoTime() - beganAt > GIVEN_UP
                ? Optional.empty()
                : Optional.ofNullable(last.get(scope));
    }
}
