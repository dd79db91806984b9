package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The state machine: what one delivery does, given what the database says. It has no effects. Each step is then
 * carried out as a compare-and-set, and whoever loses one reads again and comes back here.
 *
 * <pre>
 * (no row), FAILED --claim--&gt; PROCESSING --success--&gt; SUCCEEDED
 * PROCESSING --certain failure--&gt; FAILED
 * PROCESSING --doubt, or the lease ran out--&gt; UNKNOWN
 * UNKNOWN --happened, or its owner finishes after all--&gt; SUCCEEDED
 * UNKNOWN --did not happen--&gt; FAILED --its owner finishes after all--&gt; UNKNOWN
 * UNKNOWN, FAILED --a person--&gt; SUCCEEDED, DISCARDED
 * </pre>
 */
final class Rules {
    private Rules() {}

    enum Step {
        /** Only the case worker runs a position that has a case. */
        SKIP_PARKED,
        PARK_NO_KEY,
        PARK_CONFLICT,
        SKIP_DONE,
        DEFER_BUSY,
        PARK_UNKNOWN,
        SKIP_UNKNOWN,
        PARK_HELD,
        DEFER_TOO_MANY_HELD,
        RUN
    }

    /** What stands in front of a record: the open cases of other operations that it must not overtake. */
    enum Queue {
        EMPTY,
        WAITING,
        FULL
    }

    static Step decide(Operation operation, @Nullable Row row, boolean positionHasCase, Queue queue) {
        if (positionHasCase) {
            return Step.SKIP_PARKED;
        }
        if (operation.key().source() == KeySource.NONE) {
            return Step.PARK_NO_KEY;
        }
        if (row == null || row.state() == State.FAILED) {
            return switch (queue) {
                case EMPTY -> Step.RUN;
                case WAITING -> Step.PARK_HELD;
                case FULL -> Step.DEFER_TOO_MANY_HELD;
            };
        }
        if (row.contradicts(operation)) {
            return Step.PARK_CONFLICT;
        }
        if (row.state() == State.PROCESSING) {
            return row.alive() ? Step.DEFER_BUSY : Step.PARK_UNKNOWN;
        }
        return row.state() == State.UNKNOWN ? Step.SKIP_UNKNOWN : Step.SKIP_DONE;
    }

    /** What an owner does whose outside call may have happened, and whose success is not recorded. */
    enum Doubt {
        /** The attempt is still its own. */
        PARK,
        /** Somebody has already opened the case. */
        ALREADY_PARKED,
        /** The commit went through, or a verdict said that this very attempt happened. */
        ALREADY_SUCCEEDED,
        /** The attempt was ended in the belief that it had no effect. */
        CONTEST
    }

    static Doubt doubt(int attempt, @Nullable Row row) {
        if (row == null || row.attempt() != attempt) {
            return Doubt.CONTEST;
        }
        return switch (row.state()) {
            case PROCESSING -> Doubt.PARK;
            case UNKNOWN -> Doubt.ALREADY_PARKED;
            case SUCCEEDED -> Doubt.ALREADY_SUCCEEDED;
            case FAILED, DISCARDED -> Doubt.CONTEST;
        };
    }

    /** "Did not happen" counts only if it was asked after the owner fell silent and its last request could land. */
    static boolean hasLanded(Row row, Duration reconcileAfter) {
        return !row.alive() && row.age().compareTo(reconcileAfter) >= 0;
    }
}
