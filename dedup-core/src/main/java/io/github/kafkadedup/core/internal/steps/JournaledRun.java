package io.github.kafkadedup.core.internal.steps;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.LeaseExpiredException;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.store.LeasedWrites;
import io.github.kafkadedup.core.internal.store.StepTable;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.lang.reflect.Type;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A run that has the claim. It writes each step's start before the call, and its end after it. */
public final class JournaledRun extends StepRun {

    private final LeasedWrites writes;
    private final int attempt;
    private final Permission claim;
    private final @Nullable Gap gap;
    private final Map<String, StepEntry> called = new LinkedHashMap<>();
    private int lastNumber;
    private @Nullable Throwable failure;
    private @Nullable Doubt doubt;
    private @Nullable Supplier<Optional<Doubt>> unwritten;

    /** The attempt's right to make outside calls. */
    public interface Permission {
        boolean stands();

        /** Tells whether the work has been told to stop, so that a call may have done only a part. */
        boolean wasWithdrawn();

        /** Called between two steps, so that work of many is not taken for one call that hangs. */
        void noteProgress();
    }

    /**
     * What the journal lacks, since the database has gone back in time.
     *
     * @param hasLanded whether "did not happen" can be true yet
     */
    public record Gap(int lastKnownAttempt, boolean hasLanded) {}

    /** Ends a run that has to come again when a lost attempt's requests have had their time to land. */
    public static final class TooEarly extends RuntimeException {
        TooEarly() {
            super("A request from before the database went back in time may still land", null, false, false);
        }
    }

    /**
     * The step that the run has ended in doubt about.
     *
     * @param called whether this run made its call
     */
    public record Doubt(StepEntry step, Throwable cause, boolean called) {}

    public JournaledRun(
            LeasedWrites writes,
            Results results,
            UUID key,
            int attempt,
            List<StepEntry> entries,
            Permission claim,
            @Nullable Gap gap) {
        super(results, key, entries);
        this.gap = gap;
        this.writes = writes;
        this.attempt = attempt;
        this.claim = claim;
        lastNumber = entries.isEmpty() ? 0 : entries.get(entries.size() - 1).number();
    }

    @Override
    void requireGoingOn(StepSpec step) {
        if (failure != null) {
            throw new IllegalStateException(
                    "The step " + step.name() + " cannot start, because an earlier one has not ended well");
        }
    }

    @Override
    @Nullable
    Object reach(StepSpec step, @Nullable Type type, StepSpec.Code<?> effect, StepEntry.Next next) throws Exception {
        StepEntry own = journal.get(step.name());
        return switch (gap == null ? next : StepEntry.afterLoss(next, own, step.onDoubt(), gap.lastKnownAttempt())) {
            case ASK_FIRST -> askFirst(step, type, effect);
            case RETURN_RESULT -> storedResult(requireNonNull(own), type);
            case STOP_FOR_WRITES ->
                throw noteAndStop(
                        requireNonNull(own),
                        own.undone(),
                        "The step " + step.name()
                                + " has finished, but what it wrote or published was rolled back with the work. Make up for that by hand, and"
                                + " resolve the case as succeeded. In the code, move those writes behind the step");
            case START -> call(step, type, effect, begin(step, type, StepEntry.Stage.STARTED));
            case THROW_AGAIN -> {
                Exception again = thrownAgain(requireNonNull(own));
                failure = again instanceof NeedsPerson ? again : null;
                throw again;
            }
            case STOP ->
                throw stopAt(
                        requireNonNull(own),
                        "An earlier attempt has started the step " + step.name() + ", and not ended it");
            case STOP_FOR_UNREACHED ->
                throw stopForUnreached(StepEntry.started(unreached.values()).orElseThrow());
            case WITHHOLD ->
                throw stopAt(
                        begin(step, type, StepEntry.Stage.WITHHELD),
                        "The step " + step.name() + " is new, and this run has not come to the finished step "
                                + unreached.keySet().iterator().next() + ". If that was its old name, it has happened");
        };
    }

    /** What cannot be settled here becomes a doubt like any other. */
    private @Nullable Object askFirst(StepSpec step, @Nullable Type type, StepSpec.Code<?> effect) throws Exception {
        StepSpec.Code<Verdict> reconciler = step.reconciler();
        Verdict.Kind kind = Verdict.Kind.CANNOT_TELL;
        Object result = null;
        Exception thrown = null;
        try {
            Verdict verdict = reconciler == null ? null : enter(step, reconciler);
            if (verdict != null && verdict.kind() == Verdict.Kind.HAPPENED && type != null) {
                result = read(finished(entry(step, type, StepEntry.Stage.STARTED, 0), type, verdict.result()), type);
            }
            boolean lacksResult =
                    verdict != null && verdict.kind() == Verdict.Kind.HAPPENED && type != null && result == null;
            kind = verdict == null || lacksResult ? kind : verdict.kind();
        } catch (Exception e) {
            thrown = e;
        }
        Object found = result;
        if (kind == Verdict.Kind.HAPPENED) {
            return call(step, type, unused -> found, begin(step, type, StepEntry.Stage.STARTED));
        }
        if (step.repeatable()
                || (kind == Verdict.Kind.DID_NOT_HAPPEN && requireNonNull(gap).hasLanded())) {
            return call(step, type, effect, begin(step, type, StepEntry.Stage.STARTED));
        }
        if (kind == Verdict.Kind.DID_NOT_HAPPEN) {
            TooEarly early = new TooEarly();
            failure = early;
            throw early;
        }
        StepEntry open = begin(step, type, reconciler == null ? StepEntry.Stage.WITHHELD : StepEntry.Stage.STARTED);
        throw stopAt(open, new MayHaveRun("the step " + step.name(), thrown));
    }

    private @Nullable Object storedResult(StepEntry finished, @Nullable Type type) {
        try {
            return read(finished, type);
        } catch (NeedsPerson unreadable) {
            throw noteAndStop(finished, finished.unreadable(), String.valueOf(unreadable.getMessage()));
        }
    }

    private RuntimeException noteAndStop(StepEntry read, StepEntry stopped, String why) {
        stoppingOnFailure(() -> replace(read, stopped));
        return stopAt(stopped, why);
    }

    private StepEntry begin(StepSpec step, @Nullable Type type, StepEntry.Stage stage) {
        claim.noteProgress();
        StepEntry before = journal.get(step.name());
        StepEntry entry = entry(step, type, stage, before == null ? ++lastNumber : before.number());
        // If the commit's answer is lost the entry may exist, for a call that is never made.
        unwritten = replacing(entry, before);
        stoppingOnFailure(() -> {
            StepTable.Row start = new StepTable.Row(key, entry);
            LostRace.unless(
                    before == null
                            ? writes.begin(start)
                            : writes.alone(tables -> beginAgain(tables.steps(), before, start)));
            // The commit may have outlasted the lease.
            LostRace.unless(claim.stands());
        });
        unwritten = null;
        return entry;
    }

    private StepEntry entry(StepSpec step, @Nullable Type type, StepEntry.Stage stage, int number) {
        return new StepEntry(number, step.name(), stage, attempt, step.onDoubt(), type != null, null);
    }

    private boolean beginAgain(StepTable steps, StepEntry before, StepTable.Row start) {
        LostRace.unless(
                steps.replace(key, before, null) && steps.begin(List.of(start)).get(0));
        return true;
    }

    private void replace(StepEntry read, @Nullable StepEntry next) {
        writes.alone(tables -> tables.steps().replace(key, read, next));
    }

    private Supplier<Optional<Doubt>> replacing(StepEntry begun, @Nullable StepEntry next) {
        return () -> {
            replace(begun, next);
            return Optional.empty();
        };
    }

    private @Nullable Object call(StepSpec step, @Nullable Type type, StepSpec.Code<?> effect, StepEntry started)
            throws Exception {
        called.put(started.name(), started);
        Object result;
        try {
            result = enter(step, effect);
        } catch (Exception | Error e) {
            if (Failures.provesNoEffect(e, step.retryOn())) {
                undo(started, e);
            } else {
                endBadly(started, e);
            }
            throw e;
        }
        StepEntry finished;
        try {
            if (claim.wasWithdrawn()) {
                throw new LeaseExpiredException();
            }
            finished = finished(started, type, result);
        } catch (RuntimeException | Error e) {
            endBadly(started, e);
            throw e;
        }
        unwritten = () -> writes.finish(new StepTable.Row(key, finished))
                ? Optional.empty()
                : Optional.of(new Doubt(
                        started,
                        new IllegalStateException("The step ran to its end, but no longer had the claim"),
                        true));
        stoppingOnFailure(() -> writeUnwritten().ifPresent(late -> {
            endBadly(started, late.cause());
            throw new LeaseExpiredException();
        }));

        return result;
    }

    /** The work may catch the exception and go on, or try the step again, unless an earlier attempt's call is still open. */
    private void undo(StepEntry started, Throwable proof) {
        StepEntry before = journal.get(started.name());
        reached.remove(started.name());
        called.remove(started.name());
        StepEntry next = before != null && (before.mayHaveHadEffect() || before.stage() == StepEntry.Stage.ALLOWED)
                ? before
                : started.withoutEffect(proof);
        journal.put(started.name(), next);
        unwritten = replacing(started, next);
        try {
            var unused = writeUnwritten();
            failure = before != null && before.mayHaveHadEffect() ? proof : null;
        } catch (InboxException e) {
            failure = proof;
        }
    }

    private void endBadly(StepEntry started, Throwable cause) {
        failure = cause;
        doubt = started.onDoubt() == StepEntry.OnDoubt.NOBODY ? null : new Doubt(started, cause, true);
    }

    private RuntimeException stopForUnreached(StepEntry started) {
        return stopAt(
                started,
                "An earlier attempt has started the step " + started.name() + ", and this run has not come to it");
    }

    private RuntimeException stopAt(StepEntry step, String why) {
        return stopAt(step, new IllegalStateException(why));
    }

    private RuntimeException stopAt(StepEntry step, RuntimeException stop) {
        failure = stop;
        doubt = new Doubt(step, stop, false);
        return stop;
    }

    private void stoppingOnFailure(Runnable write) {
        try {
            write.run();
        } catch (RuntimeException e) {
            RuntimeException shown = e instanceof LostRace ? new LeaseExpiredException() : e;
            failure = requireNonNullElse(failure, shown);
            throw shown;
        }
    }

    /** Called when the work has returned. It must not succeed past a step that may not have happened. */
    public void requireComplete() throws Throwable {
        if (failure != null) {
            throw failure;
        }
        Optional<StepEntry> passedOver = StepEntry.started(unreached.values());
        if (passedOver.isPresent()) {
            throw stopForUnreached(passedOver.get());
        }
    }

    /** A failover may have kept the claim and lost its steps. While the claim stands, each goes back in as started. Tells whether all are there. */
    public boolean restoreLostStarts() {
        return called.isEmpty()
                || writes.alone(tables -> {
                    List<String> kept = tables.steps().journal(key).stream()
                            .map(StepEntry::name)
                            .toList();
                    return called.values().stream()
                            .filter(entry -> !kept.contains(entry.name()))
                            .allMatch(entry -> tables.steps()
                                    .begin(List.of(new StepTable.Row(key, entry)))
                                    .get(0));
                });
    }

    /** Returns what has ended the run, whatever the work made of that. */
    public @Nullable Throwable failure() {
        return failure;
    }

    public @Nullable Doubt doubt() {
        return doubt;
    }

    /**
     * Writes what this run knows of a step and could not write at the time. Throws while the database is away.
     *
     * @return a doubt, if the step was declared not to have happened while it was running
     */
    public synchronized Optional<Doubt> writeUnwritten() {
        Optional<Doubt> late = unwritten == null ? Optional.empty() : unwritten.get();
        unwritten = null;
        return late;
    }
}
