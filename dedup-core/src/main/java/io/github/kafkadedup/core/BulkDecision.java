package io.github.kafkadedup.core;

import java.util.Collections;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.springframework.util.Assert;

/** One decision, submitted for any number of cases in bounded memory. It is for one thread. */
public final class BulkDecision {
    private final Operator operator;
    private final Database database;
    private final Decision decision;
    private final Remark remark;
    private final Map<String, Boolean> reconcilers = new HashMap<>();
    private final Map<Decision.Result, Long> tally = new EnumMap<>(Decision.Result.class);
    private java.util.function.Consumer<Map<Decision.Result, Long>> progress = soFar -> {};
    private boolean dryRun;
    private long intervalNanos;
    private long nextAllowed = System.nanoTime();

    BulkDecision(Operator operator, Database database, Decision decision, String who, String why) {
        this.operator = operator;
        this.database = database;
        this.decision = decision;
        this.remark = new Remark(who, decision.name().toLowerCase(Locale.ROOT).replace('_', ' '), why);
    }

    /** In a dry run each case is judged as usual, and nothing is written. */
    public BulkDecision dryRun(boolean dryRun) {
        this.dryRun = dryRun;
        return this;
    }

    /** Limits how many decisions are applied a second, and so how fast a replay reaches whatever is downstream. */
    public BulkDecision perSecond(double rate) {
        Assert.isTrue(rate > 0, "The rate must be positive");
        intervalNanos = (long) (1e9 / rate);
        return this;
    }

    /** Has the tally reported after each case. */
    public BulkDecision onProgress(java.util.function.Consumer<Map<Decision.Result, Long>> progress) {
        this.progress = progress;
        return this;
    }

    public Decision.Result submit(Case judged) {
        boolean hasReconciler = reconcilers.computeIfAbsent(
                judged.scope(), name -> operator.scope(name).hasReconciler());
        while (System.nanoTime() - nextAllowed < 0) {
            LockSupport.parkNanos(nextAllowed - System.nanoTime());
        }
        long start = System.nanoTime();
        Decision.Result result;
        try {
            result = Database.retrying(() -> database.transaction(session -> Decisions.submit(
                    session.waitingAtMost(2), judged, decision, hasReconciler, dryRun ? null : remark)));
        } catch (LostRace | InboxException e) {
            if (e instanceof InboxException && !Failures.isContention(e)) {
                throw e;
            }
            result = Decision.Result.RUNNING;
        }
        if (result == Decision.Result.APPLIED && !dryRun) {
            nextAllowed = start + intervalNanos;
        }
        tally.merge(result, 1L, Long::sum);
        progress.accept(tally());
        return result;
    }

    /** Submits the decision for each case that the filter selects now, and returns the tally. */
    public Map<Decision.Result, Long> submit(CaseFilter filter) {
        operator.forEach(filter, this::submit);
        return tally();
    }

    public Map<Decision.Result, Long> tally() {
        return Collections.unmodifiableMap(tally);
    }
}
