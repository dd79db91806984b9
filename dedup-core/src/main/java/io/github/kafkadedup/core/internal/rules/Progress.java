package io.github.kafkadedup.core.internal.rules;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.content.Partition;
import java.util.UUID;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * How far one group's work on one partition is in this database, and every way in which that changes.
 *
 * @param origin where the library first met the partition
 * @param passed an offset that was committed, and whose witnesses were there; or {@link #NOWHERE}
 * @param epoch in an older one than its scope's, it has not been measured since the loss
 */
public record Progress(UUID reader, Partition partition, long origin, long passed, long epoch, Stage stage, Lost lost) {
    public static final long NOWHERE = -1;

    public enum Stage {
        WHOLE,
        REWINDING,
        REREADING
    }

    /**
     * The offsets of a loss.
     *
     * @param keptFrom the topic no longer has what is in front of this
     * @param to what the group had committed
     * @param readTo outside effects may have begun up to here
     * @param readAt when all of that had been read again, or 0
     */
    public record Lost(long from, long keptFrom, long to, long readTo, long readAt) {
        public static final Lost NOTHING = new Lost(0, 0, 0, 0, 0);
    }

    public static Progress begin(UUID reader, Partition partition, long offset, long epoch) {
        return new Progress(reader, partition, offset, offset, epoch, Stage.WHOLE, Lost.NOTHING);
    }

    /** Takes the first record of a partition that had not been met when the database went back. */
    public Progress meeting(long offset) {
        return passed != NOWHERE ? this : new Progress(reader, partition, offset, offset, epoch, stage, lost);
    }

    /** Follows the group's offset in either direction, so that a person's seek is no loss. */
    public Progress at(long committed) {
        return stage == Stage.REWINDING ? this : new Progress(reader, partition, origin, committed, epoch, stage, lost);
    }

    /** Work that was never committed may have begun anywhere behind the offset, so outside effects are in doubt up to the end. */
    public Progress afterLoss(long newEpoch, @Nullable Long committed, Offsets.Extent extent, boolean callsOutside) {
        long from = LongStream.of(
                        passed,
                        requireNonNullElse(committed, NOWHERE),
                        extent.since() < extent.end() ? extent.since() : NOWHERE)
                .filter(offset -> offset != NOWHERE)
                .min()
                .orElse(NOWHERE);
        if (from == NOWHERE) {
            long readTo = callsOutside ? extent.end() : 0;
            return new Progress(
                    reader,
                    partition,
                    origin,
                    NOWHERE,
                    newEpoch,
                    readTo > extent.first() ? Stage.REREADING : Stage.WHOLE,
                    new Lost(extent.first(), extent.first(), extent.first(), readTo, 0));
        }
        long start = Math.min(extent.end(), Math.max(from, extent.first()));
        long to = Math.max(start, Math.min(extent.end(), requireNonNullElse(committed, start)));
        return new Progress(
                reader,
                partition,
                origin == NOWHERE ? start : origin,
                start,
                newEpoch,
                Stage.REWINDING,
                new Lost(Math.min(from, start), start, to, callsOutside ? extent.end() : to, 0));
    }

    public Progress inEpoch(long next) {
        return new Progress(reader, partition, origin, passed, next, stage, lost);
    }

    public Progress rewound() {
        return stage == Stage.REWINDING
                ? new Progress(reader, partition, origin, passed, epoch, Stage.REREADING, lost)
                : this;
    }

    public Progress reread(long now) {
        return stage != Stage.REREADING
                ? this
                : new Progress(
                        reader,
                        partition,
                        origin,
                        passed,
                        epoch,
                        Stage.WHOLE,
                        new Lost(lost.from(), lost.keptFrom(), lost.to(), lost.readTo(), now));
    }

    /** Counts the offsets that are still to be read again. */
    public long left() {
        return stage == Stage.WHOLE ? 0 : Math.max(0, lost.readTo() - Math.max(passed, lost.keptFrom()));
    }
}
