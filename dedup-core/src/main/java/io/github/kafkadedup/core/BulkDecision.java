package io.github.kafkadedup.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.Decision.Result;
import io.github.kafkadedup.core.internal.cases.Correction;
import io.github.kafkadedup.core.internal.cases.DecisionApplier;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.internal.rules.DecisionRules;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import tools.jackson.core.JacksonException;

/** One decision, submitted for any number of cases in bounded memory. It is for one thread. */
public final class BulkDecision {
    /** The most bytes that a corrected value may have. */
    public static final int LARGEST_VALUE = 8 << 20;

    private static final int MOST_NOTES = 5;

    private final Operator operator;
    private final Store store;
    private final Decision decision;
    private final HistoryEntry entry;
    private final Map<String, Boolean> reconcilers = new HashMap<>();
    private final Map<Result, Long> tally = new EnumMap<>(Result.class);
    private Consumer<Map<Result, Long>> progress = soFar -> {};
    private final List<String> notes = new ArrayList<>();
    private boolean dryRun;
    private byte @Nullable [] stepResult;
    private byte @Nullable [] value;
    private long intervalNanos;
    private Moment nextAllowed = Moment.now();

    BulkDecision(Operator operator, Store store, Decision decision, String who, String why) {
        this.operator = operator;
        this.store = store;
        this.decision = decision;
        this.entry = HistoryEntry.byPerson(who, decision, why);
    }

    /** In a dry run each case is judged as usual, and nothing is written. */
    public BulkDecision dryRun(boolean dryRun) {
        this.dryRun = dryRun;
        return this;
    }

    /**
     * Gives the result of the doubtful step that {@link Decision#SUCCEEDED} settles.
     *
     * @throws IllegalArgumentException if the text is not JSON
     */
    public BulkDecision stepResult(String json) {
        Assert.isTrue(decision == Decision.SUCCEEDED, "Only a step that has succeeded has a result");
        stepResult = json.getBytes(UTF_8);
        try {
            var unused = Json.read(stepResult, Object.class);
        } catch (JacksonException e) {
            throw new IllegalArgumentException(
                    "The result is not JSON, where text stands in double quotes: " + e.getOriginalMessage(), e);
        }
        return this;
    }

    /**
     * Has {@link Decision#REPLAY} run one case with this value in place of its record's. The Kafka key, the headers and the
     * record's place in its key's order stay. It is refused where an effect may already have happened. Submitting it throws
     * {@link IllegalArgumentException} if the record's value is JSON and this is not.
     */
    public BulkDecision correctedValue(byte[] bytes) {
        Assert.isTrue(decision == Decision.REPLAY, "Only a replay takes a corrected value");
        Assert.isTrue(bytes.length > 0, "The corrected value is empty");
        Assert.isTrue(bytes.length <= LARGEST_VALUE, "The corrected value has more than 8 MB");
        value = bytes.clone();
        return this;
    }

    /** Limits how many decisions are applied a second, and so how fast a replay reaches whatever is downstream. */
    public BulkDecision perSecond(double rate) {
        Assert.isTrue(rate > 0, "The rate must be positive");
        intervalNanos = (long) (1e9 / rate);
        return this;
    }

    /** Has the tally reported after each case. */
    public BulkDecision onProgress(Consumer<Map<Result, Long>> progress) {
        this.progress = progress;
        return this;
    }

    /** Decides one case as the snapshot shows it. A refusal is a result, and changes nothing. */
    public Result submit(Case judged) {
        Assert.isTrue(value == null || tally.isEmpty(), "A corrected value belongs to one case");
        boolean hasReconciler = reconcilers.computeIfAbsent(
                judged.scope(), name -> operator.scope(name).hasReconciler());
        while (!nextAllowed.hasCome()) {
            LockSupport.parkNanos(nextAllowed.left().toNanos());
        }
        Moment start = Moment.now();
        Result result;
        try {
            result = Store.retrying(
                    () -> store.transaction(tables -> write(tables.waitingAtMost(2), judged, hasReconciler)));
        } catch (LostRace | InboxException e) {
            if (!Trouble.of(e).isBusy()) {
                throw e;
            }
            result = Result.RUNNING;
        }
        if (result == Result.APPLIED && !dryRun) {
            nextAllowed = start.plus(Duration.ofNanos(intervalNanos));
        }
        tally.merge(result, 1L, Long::sum);
        if (notes.size() < MOST_NOTES && followsAnother(judged, result)) {
            noteWhatCameFirst(judged.id(), result == Result.CLOSED_OTHERWISE);
        }
        progress.accept(tally());
        return result;
    }

    private Result write(Tables tables, Case judged, boolean hasReconciler) {
        HistoryEntry history = dryRun ? null : entry;
        return value != null
                ? Correction.submit(tables, judged, value, history)
                : DecisionApplier.submit(tables, judged, decision, stepResult, hasReconciler, history);
    }

    private boolean followsAnother(Case judged, Result result) {
        return switch (result) {
            case DECIDED_MEANWHILE, CLOSED_OTHERWISE, ALREADY_PENDING -> true;
            case APPLIED -> dryRun && judged.decisions() > 0 && judged.due() != null;
            default -> false;
        };
    }

    private void noteWhatCameFirst(long id, boolean closed) {
        List<Case.Event> history = store.tables().caseQueries().history(id);
        (closed ? history.stream().reduce((earlier, later) -> later) : DecisionRules.lastDecision(history))
                .ifPresent(event -> notes.add("Case %d already has \"%s\" by %s at %s%s"
                        .formatted(
                                id,
                                event.action(),
                                event.actor(),
                                event.at().truncatedTo(ChronoUnit.SECONDS),
                                event.note().isEmpty() ? "." : ": " + event.note())));
    }

    /** Says, for the first few cases that had been decided or closed before, by whom and how. */
    public List<String> earlierDecisions() {
        return List.copyOf(notes);
    }

    /** Submits the decision for each case that the filter selects now, and returns the tally. */
    public Map<Result, Long> submit(CaseFilter filter) {
        Assert.isTrue(value == null, "A corrected value belongs to one case");
        return submitEach(visitor -> operator.forEach(filter, visitor));
    }

    /**
     * Submits the decision for each case that the source hands to its visitor, and returns the tally.
     *
     * @throws InboxException if the database or the source fails on the way; it says how far the decision got
     */
    public Map<Result, Long> submitEach(Consumer<Consumer<Case>> cases) {
        try {
            cases.accept(this::submit);
            return tally();
        } catch (RuntimeException e) {
            if (dryRun || (tally.isEmpty() && !(e instanceof InboxException))) {
                throw e;
            }
            long applied = tally.getOrDefault(Result.APPLIED, 0L);
            throw new InboxException(
                    "Stopped after " + applied
                            + " case(s) were decided, and perhaps one more. The rest are unchanged, and it"
                            + " is safe to decide again. " + e.getMessage(),
                    e);
        }
    }

    /** Returns how often each result has come so far. */
    public Map<Result, Long> tally() {
        return Collections.unmodifiableMap(tally);
    }
}
