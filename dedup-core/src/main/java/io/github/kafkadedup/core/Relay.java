package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Publishes a scope's cases to its compensation topic, at least once. The table stays the truth. */
final class Relay {
    private static final Logger LOG = LoggerFactory.getLogger(Relay.class);
    private static final int AT_A_TIME = 50;
    private static final Duration TAKEN_FOR = Duration.ofSeconds(20);
    private static final RetryPolicy AFTER_FAILURE = new RetryPolicy(1, Duration.ofSeconds(2));
    private static final int MOST_DOUBLINGS = 5;

    private final ScopeContext scope;
    private final Source source;
    private int failures;
    private long restUntil = System.nanoTime();

    Relay(ScopeContext scope, Source source) {
        this.scope = scope;
        this.source = source;
    }

    boolean round() {
        if (System.nanoTime() - restUntil < 0) {
            return false;
        }
        List<StoredCase> taken = take();
        Map<Long, Future<?>> sent = new LinkedHashMap<>();
        List<Long> published = new ArrayList<>();
        String problem = null;
        try {
            for (StoredCase stored : taken) {
                Original original =
                        scope.database().run(session -> session.caseQueries().original(stored.id()));
                sent.put(stored.id(), source.publish(stored.view(), original));
            }
        } catch (RuntimeException e) {
            problem = Failures.describe(e);
        }
        long end = System.nanoTime() + TAKEN_FOR.dividedBy(2).toNanos();
        for (Map.Entry<Long, Future<?>> send : sent.entrySet()) {
            try {
                send.getValue().get(end - System.nanoTime(), TimeUnit.NANOSECONDS);
                published.add(send.getKey());
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                return false;
            } catch (ExecutionException | TimeoutException e) {
                problem = Failures.describe(requireNonNullElse(e.getCause(), e));
            }
        }
        if (!taken.isEmpty()) {
            record(taken, published, problem);
        }
        return problem == null && !taken.isEmpty();
    }

    private List<StoredCase> take() {
        List<StoredCase> due =
                scope.database().run(session -> session.caseQueries().unpublished(scope.name(), AT_A_TIME));
        return scope.database()
                .run(session -> due.stream()
                        .filter(stored -> session.cases().takeToPublish(stored.id(), TAKEN_FOR))
                        .toList());
    }

    private void record(List<StoredCase> taken, List<Long> published, @Nullable String problem) {
        List<Long> rest = taken.stream()
                .map(StoredCase::id)
                .filter(id -> !published.contains(id))
                .toList();
        if (!published.isEmpty()) {
            scope.database().inTransaction(session -> session.cases().published(published));
        }
        failures = rest.isEmpty() ? 0 : Math.min(MOST_DOUBLINGS, failures + 1);
        if (!rest.isEmpty()) {
            Duration wait = AFTER_FAILURE.after(failures);
            // What refuses one case refuses the next, so new cases wait as well.
            restUntil = System.nanoTime() + (published.isEmpty() ? wait.toNanos() : 0);
            scope.database().inTransaction(session -> session.cases().publishAgainIn(rest, wait));
        }
        if (scope.stats().relayProblem(problem) && problem != null) {
            LOG.warn(
                    "Scope {}: cases are safe in the table, but cannot be published to {} yet: {}",
                    scope.name(),
                    source.compensationTopic(),
                    problem);
        }
    }
}
