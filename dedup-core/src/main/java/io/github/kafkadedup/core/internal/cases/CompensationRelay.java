package io.github.kafkadedup.core.internal.cases;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseTable;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.RetryPolicy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Publishes a scope's cases to its compensation topic, at least once. The table stays the truth. */
public final class CompensationRelay {
    private static final Logger LOG = LoggerFactory.getLogger(CompensationRelay.class);
    private static final int AT_A_TIME = 50;
    private static final Duration TAKEN_FOR = Duration.ofSeconds(20);
    private static final RetryPolicy AFTER_FAILURE = RetryPolicy.waits(Duration.ofSeconds(2), Duration.ofSeconds(30));

    private final ScopeContext scope;
    private final RecordSource source;
    private int failures;
    private long restUntil = System.nanoTime();

    public CompensationRelay(ScopeContext scope, RecordSource source) {
        this.scope = scope;
        this.source = source;
    }

    public boolean round() {
        if (System.nanoTime() - restUntil < 0) {
            return false;
        }
        List<StoredCase> taken = take();
        Map<Long, Future<?>> sent = new LinkedHashMap<>();
        List<Long> published = new ArrayList<>();
        String problem = null;
        try {
            for (StoredCase stored : taken) {
                Original original = scope.tables().caseQueries().original(stored.id());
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
        return scope.tables().caseQueries().unpublished(scope.name(), AT_A_TIME).stream()
                .filter(stored -> unlessRunning(cases -> cases.takeToPublish(stored.id(), TAKEN_FOR)))
                .toList();
    }

    private void record(List<StoredCase> taken, List<Long> published, @Nullable String problem) {
        List<Long> rest = taken.stream()
                .map(StoredCase::id)
                .filter(id -> !published.contains(id))
                .toList();
        published.forEach(id -> unlessRunning(cases -> cases.published(id)));
        failures = rest.isEmpty() ? 0 : failures + 1;
        if (!rest.isEmpty()) {
            Duration wait = AFTER_FAILURE.waitAfter(failures);
            // What refuses one case refuses the next, so new cases wait as well.
            restUntil = System.nanoTime() + (published.isEmpty() ? wait.toNanos() : 0);
            rest.forEach(id -> unlessRunning(cases -> cases.publishAgainIn(id, wait)));
        }
        if (scope.stats().relayProblem(problem) && problem != null) {
            LOG.warn(
                    "Scope {}: cases are safe in the table, but cannot be published to {} yet: {}",
                    scope.name(),
                    source.compensationTopic(),
                    problem);
        }
    }

    /**
     * A replay keeps its case locked while it runs. One statement for several cases would wait for that one, and keep
     * the others locked against their own replays meanwhile. A case that is passed over here comes up again.
     */
    private boolean unlessRunning(Predicate<CaseTable> change) {
        try {
            return change.test(scope.tables().waitingAtMost(1).cases());
        } catch (InboxException e) {
            if (Trouble.of(e).isBusy()) {
                return false;
            }
            throw e;
        }
    }
}
