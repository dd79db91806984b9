package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What one delivery does, given what the database says. It has no effects. Each handling is then carried out as a
 * compare-and-set, and whoever loses one reads again and comes back here.
 */
public final class DeliveryRules {
    private DeliveryRules() {}

    public enum Handling {
        /** Only the case worker runs a position that has a case. */
        SKIP_PARKED,
        PARK_NO_KEY,
        /** Read both records as their producer sent them, and decide again. */
        COMPARE,
        PARK_CONFLICT,
        SKIP_DONE,
        DEFER_BUSY,
        PARK_UNKNOWN,
        SKIP_UNKNOWN,
        PARK_HELD,
        DEFER_TOO_MANY_HELD,
        /** Holding more could fill the queue as fast as the worker empties it. */
        DEFER_UNTIL_DRAINED,
        RUN;

        /** Tells whether this gives the record its place among those of its Kafka key: not later, and not earlier. */
        public boolean takesItsPlace() {
            return switch (this) {
                case DEFER_BUSY, DEFER_TOO_MANY_HELD, DEFER_UNTIL_DRAINED, SKIP_PARKED, PARK_UNKNOWN -> false;
                default -> true;
            };
        }
    }

    /** What stands in front of a record: the open cases of other operations that it must not overtake. */
    public enum Queue {
        EMPTY,
        WAITING,
        /** The worker is running them. */
        DRAINING,
        FULL;

        public static Queue of(long open, long held, int maxHeld) {
            return open == 0 ? EMPTY : held < maxHeld ? WAITING : FULL;
        }
    }

    /** Whether a delivery is the operation that its key's row stands for. */
    public enum Likeness {
        SAME,
        OTHER,
        UNSURE
    }

    /** What the fingerprints say. They were made from deserialised objects, so a difference proves nothing yet. */
    public static Likeness likeness(Operation operation, @Nullable InboxRow row) {
        if (row == null) {
            return Likeness.SAME;
        }
        Fingerprint first = row.fingerprint();
        Fingerprint own = operation.fingerprint();
        boolean samePlace = row.isAt(operation.position());
        boolean weakId = operation.traits().weakId();
        if (row.conflicted() && weakId && !samePlace) {
            return Likeness.OTHER;
        }
        if (row.state() == State.FAILED && !row.hasJournal()) {
            // Other content may be a correction, but a refund is no corrected payment, nor an entity's next state.
            return !samePlace && (weakId ? !first.matches(own) : first.hasOtherType(own))
                    ? Likeness.UNSURE
                    : Likeness.SAME;
        }
        return first.matches(own) || (samePlace && first.type() == 0 && first.hasSameDigest(own))
                ? Likeness.SAME
                : Likeness.UNSURE;
    }

    public static Handling decide(
            Operation operation, @Nullable InboxRow row, Likeness likeness, boolean positionHasCase, Queue queue) {
        if (positionHasCase) {
            return Handling.SKIP_PARKED;
        }
        if (operation.key().source() == KeySource.NONE) {
            return Handling.PARK_NO_KEY;
        }
        if (likeness == Likeness.UNSURE) {
            return Handling.COMPARE;
        }
        if (likeness == Likeness.OTHER) {
            // A weak id's conflict is noted in the row, and under snapshot isolation that would fail a running owner.
            boolean running = row != null && row.state() == State.PROCESSING && row.alive();
            return running && operation.traits().weakId() ? Handling.DEFER_BUSY : Handling.PARK_CONFLICT;
        }
        if (row == null || row.state() == State.FAILED) {
            return switch (queue) {
                case EMPTY -> Handling.RUN;
                case WAITING -> Handling.PARK_HELD;
                case DRAINING -> Handling.DEFER_UNTIL_DRAINED;
                case FULL -> Handling.DEFER_TOO_MANY_HELD;
            };
        }

        if (row.state() == State.PROCESSING) {
            return row.alive() ? Handling.DEFER_BUSY : Handling.PARK_UNKNOWN;
        }
        return row.state() == State.UNKNOWN ? Handling.SKIP_UNKNOWN : Handling.SKIP_DONE;
    }

    /** What an owner does whose outside call may have happened, and whose success is not recorded. */
    public enum Doubt {
        /** The attempt is still its own. */
        PARK,
        /** Somebody has already opened the case. */
        ALREADY_PARKED,
        /** The commit went through, or a verdict said that this very attempt happened. */
        ALREADY_SUCCEEDED,
        /** The attempt was ended in the belief that it had no effect. */
        CONTEST
    }

    public static Doubt doubt(int attempt, @Nullable InboxRow row) {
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
    public static boolean hasLanded(InboxRow row, Duration reconcileAfter) {
        return !row.alive() && row.age().compareTo(reconcileAfter) >= 0;
    }
}
