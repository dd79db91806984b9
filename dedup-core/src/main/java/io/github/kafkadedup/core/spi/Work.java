package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.Verdict;
import java.lang.reflect.Type;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the engine runs, inside its transaction, for the operations that it has claimed. */
@FunctionalInterface
public interface Work {
    /**
     * Runs the operations at these indexes: exactly one, unless this work {@link #takesBatches}.
     *
     * @return the result to store, if there is a {@link #resultType}
     */
    @Nullable
    Object run(List<Integer> indexes) throws Throwable;

    default boolean takesBatches() {
        return false;
    }

    /** Returns the type that results are stored and read as, or null where there are none. */
    default @Nullable Type resultType() {
        return null;
    }

    /** Tells whether a duplicate needs the stored result. */
    default boolean repeatsResult() {
        return true;
    }

    /** Returns which of a batch's operations a failure names, counted within {@code indexes}, or -1. */
    default int blame(List<Integer> indexes, Throwable failure) {
        return -1;
    }

    /** Tells whether the operation's input is still as it arrived, after a run that has rolled back. */
    default boolean canRunAgain(int index) {
        return true;
    }

    /** Tells whether nothing of its partition has run here yet, so that a record may have killed the last owner. */
    default boolean mayHaveKilledAProcess() {
        return false;
    }

    /** Called on another thread, for work that hangs and has a case now. Whoever waits for it may go on without it. */
    default void abandon() {}

    default boolean hasReconciler() {
        return false;
    }

    /** Finds out what became of the doubtful attempt at the operation with this index. */
    default @Nullable Verdict reconcile(int index) throws Throwable {
        return Verdict.cannotTell();
    }
}
