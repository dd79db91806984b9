package io.github.kafkadedup.core.internal.rules;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.State;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One step in a key's journal, and the journal's rules. Nothing here has an effect.
 *
 * @param attempt the attempt that last started it
 */
@SuppressWarnings("ArrayRecordComponent") // Entries are never compared.
public record StepEntry(
        int number,
        String name,
        Stage stage,
        int attempt,
        OnDoubt onDoubt,
        boolean hasResult,
        byte @Nullable [] result) {
    /** How far a step has come. */
    public enum Stage {
        STARTED,
        /** It has thrown an exception in {@code retryOn}, whose class stands in the place of its result. */
        NO_EFFECT,
        FINISHED,
        /** It has finished, and has also written in the work's transaction. A later run finds that rolled back. */
        WROTE,
        /** A later run has come to such a step. */
        UNDONE,
        /** It has finished, but the work cannot read its result. */
        UNREADABLE,
        /** It has never run, but may be an earlier step under a new name. */
        WITHHELD,
        /** It was withheld, and a person has said that it did not happen. */
        ALLOWED
    }

    /** Who settles a doubt about a step. */
    public enum OnDoubt {
        NOBODY,
        RECONCILER,
        PERSON
    }

    /** What a run does at a step. */
    public enum Next {
        RETURN_RESULT,
        START,
        /** The database may have lost its entry, so it starts only if it has not happened. */
        ASK_FIRST,
        /** An earlier run caught this step's exception and went on to others, perhaps in its place. This one must too. */
        THROW_AGAIN,
        /** End in doubt about this step. */
        STOP,
        /** End in doubt about this finished step, whose writes are gone. */
        STOP_FOR_WRITES,
        /** End in doubt about a started step that this run has passed over. */
        STOP_FOR_UNREACHED,
        WITHHOLD
    }

    /**
     * Decides for a step as the code describes it now.
     *
     * @param unreached the entries that {@link #mayHaveHadEffect} and that this run has not come to
     */
    public static Next next(@Nullable StepEntry own, OnDoubt onDoubt, Collection<StepEntry> unreached) {
        return switch (own == null ? Stage.WITHHELD : own.stage) {
            case FINISHED, UNREADABLE -> Next.RETURN_RESULT;
            case WROTE, UNDONE ->
                onDoubt == OnDoubt.NOBODY && !requireNonNull(own).hasResult ? Next.START : Next.STOP_FOR_WRITES;
            case ALLOWED -> Next.START;
            case NO_EFFECT -> unreached.isEmpty() ? Next.START : Next.THROW_AGAIN;
            case STARTED -> onDoubt == OnDoubt.NOBODY ? Next.START : Next.STOP;
            case WITHHELD ->
                unreached.isEmpty()
                        ? Next.START
                        : started(unreached).isPresent() ? Next.STOP_FOR_UNREACHED : Next.WITHHOLD;
        };
    }

    /** As {@link #next}, where the journal lacks whatever followed this attempt. Only a person's later word counts. */
    public static Next afterLoss(Next next, @Nullable StepEntry own, OnDoubt onDoubt, int lastKnownAttempt) {
        boolean allowed = own != null && own.stage == Stage.ALLOWED && own.attempt > lastKnownAttempt;
        return next == Next.START && onDoubt != OnDoubt.NOBODY && !allowed ? Next.ASK_FIRST : next;
    }

    public static Optional<StepEntry> started(Collection<StepEntry> entries) {
        return entries.stream().filter(entry -> entry.stage == Stage.STARTED).findFirst();
    }

    /** Returns the step that keeps the work from simply running again. */
    public static Optional<StepEntry> inDoubt(List<StepEntry> journal) {
        return started(journal)
                .filter(entry -> entry.onDoubt != OnDoubt.NOBODY)
                .or(() -> journal.stream()
                        .filter(entry -> entry.isOpen() && entry.stage != Stage.STARTED)
                        .findFirst());
    }

    public boolean isOpen() {
        return stage == Stage.STARTED || stage == Stage.UNREADABLE || stage == Stage.UNDONE || stage == Stage.WITHHELD;
    }

    public boolean hasLostWrites() {
        return stage == Stage.WROTE || stage == Stage.UNDONE;
    }

    public boolean mayHaveHadEffect() {
        return stage == Stage.STARTED || stage == Stage.UNREADABLE || stage == Stage.FINISHED || hasLostWrites();
    }

    /** A withheld step's reconciler is never asked: under its new name the step has another key, which nobody has seen. */
    public boolean needsPerson() {
        return stage != Stage.STARTED || onDoubt == OnDoubt.PERSON;
    }

    public boolean takesResult() {
        return hasResult || stage == Stage.UNREADABLE;
    }

    /** Tells whether a person who says that it has happened must give its result. */
    public boolean lacksResult() {
        return isOpen() && takesResult() && stage != Stage.UNDONE;
    }

    public StepEntry finished(byte @Nullable [] json) {
        return new StepEntry(
                number,
                name,
                Stage.FINISHED,
                attempt,
                onDoubt,
                takesResult(),
                json == null && stage == Stage.UNDONE ? result : json);
    }

    public StepEntry withWrites() {
        return at(Stage.WROTE);
    }

    public StepEntry undone() {
        return at(Stage.UNDONE);
    }

    private StepEntry at(Stage next) {
        return new StepEntry(number, name, next, attempt, onDoubt, hasResult, result);
    }

    /** Returns a new last entry, for a step that a person says has happened. */
    public static StepEntry finishedAfter(List<StepEntry> journal, String name, byte @Nullable [] json) {
        int last = journal.isEmpty() ? 0 : journal.get(journal.size() - 1).number;
        return new StepEntry(last + 1, name, Stage.FINISHED, 0, OnDoubt.PERSON, json != null, json);
    }

    public StepEntry withoutEffect(Throwable proof) {
        return new StepEntry(
                number,
                name,
                Stage.NO_EFFECT,
                attempt,
                onDoubt,
                hasResult,
                proof.getClass().getName().getBytes(UTF_8));
    }

    /** Takes back what a run has left for a person, so that the next run judges anew. Returns null where the entry goes. */
    public @Nullable StepEntry withoutStop() {
        return stage == Stage.WITHHELD ? null : at(stage == Stage.UNDONE ? Stage.WROTE : Stage.FINISHED);
    }

    public StepEntry unreadable() {
        return at(Stage.UNREADABLE);
    }

    /** Returns null where the entry goes. */
    public @Nullable StepEntry afterDidNotHappen(boolean afterLoss) {
        return stage == Stage.WITHHELD || afterLoss
                ? new StepEntry(number, name, Stage.ALLOWED, attempt, onDoubt, hasResult, null)
                : null;
    }

    public Case.JournalEntry view() {
        State state = isOpen()
                ? State.UNKNOWN
                : stage == Stage.FINISHED || stage == Stage.WROTE ? State.SUCCEEDED : State.FAILED;
        return new Case.JournalEntry(
                name,
                state,
                takesResult(),
                result == null || stage == Stage.NO_EFFECT ? null : new String(result, UTF_8));
    }
}
