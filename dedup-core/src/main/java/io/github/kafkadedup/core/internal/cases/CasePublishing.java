package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.FailureStreak;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Has a scope's cases published to its compensation topic, at least once. The table stays the truth. */
public final class CasePublishing {
    private static final Logger LOG = LoggerFactory.getLogger(CasePublishing.class);
    private static final int AT_A_TIME = 50;
    private static final int MOST_BYTES = 8 << 20;
    private static final Duration TAKEN_FOR = Duration.ofSeconds(20);
    private static final RetryPolicy AFTER_FAILURE = RetryPolicy.waits(Duration.ofSeconds(2), Duration.ofSeconds(30));

    private final ScopeSettings scope;
    private final Tables tables;
    private final FailureStreak streak;
    private int failures;
    private Moment restUntil = Moment.now();

    public CasePublishing(ScopeSettings scope, Tables tables, FailureStreak streak) {
        this.scope = scope;
        this.tables = tables;
        this.streak = streak;
    }

    public boolean round() {
        List<RecordSource.Notice> taken = restUntil.hasCome() ? take() : List.of();
        if (taken.isEmpty()) {
            return false;
        }
        List<@Nullable Throwable> answers = scope.recordSource().publish(taken);
        Throwable failure =
                answers.stream().filter(Objects::nonNull).findFirst().orElse(null);
        failures = failure == null ? 0 : failures + 1;
        Duration wait = AFTER_FAILURE.waitAfter(failures);
        for (int i = 0; i < taken.size(); i++) {
            long id = taken.get(i).parked().id();
            unlessRunning(
                    answers.get(i) == null ? cases -> cases.published(id) : cases -> cases.publishAgainIn(id, wait));
        }
        // What refuses one case refuses the next, so new cases wait as well.
        restUntil = Moment.in(answers.stream().allMatch(Objects::nonNull) ? wait : Duration.ZERO);
        if (failure == null) {
            streak.ends();
        } else if (streak.begins(Failures.describe(failure))) {
            LOG.warn(
                    "Scope {}: cases are safe in the table, but cannot be published to {} yet: {}",
                    scope.name(),
                    scope.recordSource().compensationTopic(),
                    streak.last());
        }
        return failure == null;
    }

    private List<RecordSource.Notice> take() {
        List<RecordSource.Notice> taken = new ArrayList<>();
        long bytes = 0;
        for (StoredCase stored : tables.caseQueries().unpublished(scope.name(), AT_A_TIME)) {
            if (bytes < MOST_BYTES && unlessRunning(cases -> cases.takeToPublish(stored.id(), TAKEN_FOR))) {
                Original original = tables.caseQueries().original(stored.id());
                bytes += original.value() == null ? 0 : original.value().length;
                taken.add(
                        new RecordSource.Notice(stored.view(), tables.session().databaseName(), original));
            }
        }
        return taken;
    }

    /**
     * A replay keeps its case locked while it runs. One statement for several cases would wait for that one, and keep
     * the others locked against their own replays meanwhile. A case that is passed over here comes up again.
     */
    private boolean unlessRunning(Predicate<CaseTable> change) {
        return Store.unlessBusy(() -> change.test(tables.waitingAtMost(1).cases()));
    }
}
