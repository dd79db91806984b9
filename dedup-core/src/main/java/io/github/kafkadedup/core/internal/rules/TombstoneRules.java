package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import org.jspecify.annotations.Nullable;

/**
 * Tells a re-sent tombstone from a new one, by the record in front of it. It has no effects.
 *
 * <p>A producer sends delete, tombstone, insert, and after a restart all three again. The business key shows that the
 * second delete and insert are copies, but a tombstone has none, and would remove the inserted row. So a tombstone that
 * follows a copy of a record from before the last tombstone does not run. It may still be a real one, so it is parked,
 * and its case closes when the copy of the insert arrives.
 */
public final class TombstoneRules {
    private TombstoneRules() {}

    /**
     * What is known of a Kafka key that has had a tombstone.
     *
     * @param tombstone the last one that counted as new
     * @param refilled whether a new record has come since
     * @param staleCopy the key's latest record, if that is a re-send of one from before the tombstone
     */
    public record Deletion(
            Position tombstone, boolean refilled, @Nullable Position staleCopy) {}

    /** Any record but a tombstone is NEW. */
    public enum Kind {
        NEW,
        /** A copy or not, nothing has come since the last one for it to delete. */
        IDLE,
        DOUBTFUL
    }

    /**
     * What a record is, and what is known after it.
     *
     * @param provesCopies whether it is a copy of what followed the last tombstone, which closes the cases in front of it
     */
    public record Finding(Kind kind, @Nullable Deletion next, boolean provesCopies) {}

    /** Takes what is about to be done with the record. */
    public static Finding observe(
            Operation record, @Nullable InboxRow row, Handling handling, @Nullable Deletion last) {
        Position here = record.recordPosition().inTopic();
        if (!record.traits().tombstone()) {
            return last == null ? new Finding(Kind.NEW, null, false) : follow(last, record, row, handling);
        }
        if (handling == Handling.RUN || handling == Handling.PARK_HELD) {
            return judge(last, here);
        }
        // If the id names the entity, then all its tombstones are equal, and this one may still be new.
        boolean mayBeNew = handling == Handling.SKIP_DONE
                && record.traits().weakId()
                && last != null
                && last.refilled()
                && last.tombstone().precedes(here);
        return new Finding(mayBeNew ? Kind.DOUBTFUL : Kind.NEW, last, false);
    }

    private static Finding judge(@Nullable Deletion last, Position here) {
        Position staleCopy = last == null ? null : last.staleCopy();
        // A batch that has rolled back comes again, so the copy that was noted may stand behind this tombstone.
        boolean followsCopy = staleCopy != null && staleCopy.precedes(here);
        if (last != null && followsCopy && !last.tombstone().equals(here)) {
            return new Finding(last.refilled() ? Kind.DOUBTFUL : Kind.IDLE, last, false);
        }
        return new Finding(Kind.NEW, new Deletion(here, false, followsCopy ? null : staleCopy), false);
    }

    private static Finding follow(Deletion last, Operation record, @Nullable InboxRow row, Handling handling) {
        Position here = record.recordPosition().inTopic();
        boolean skipped = handling == Handling.SKIP_DONE || handling == Handling.SKIP_UNKNOWN;
        boolean resent = row != null && !row.isAt(record.position());
        Position first = row == null ? null : row.position();
        boolean stale = resent && (first == null || !last.tombstone().precedes(first));
        // A record that is held comes by again in its turn, and replays in front of it may need what is noted.
        Position noted = last.staleCopy();
        boolean keepsNoted = noted != null && (handling == Handling.PARK_HELD || here.precedes(noted));
        return new Finding(
                Kind.NEW,
                new Deletion(last.tombstone(), last.refilled() || !skipped, stale ? here : keepsNoted ? noted : null),
                resent && !stale && skipped);
    }
}
