package io.github.kafkadedup.core.operator;

import java.time.Instant;
import java.util.List;

/**
 * The last time that a scope's database went back in time. The counts are of offsets. They begin a few seconds in front of
 * the first lost record, so some are duplicates.
 *
 * @param over whether all that the topics still have has been read again. Doubts about outside effects may still be open
 */
public record Loss(Instant noticed, boolean over, List<Stretch> stretches) {
    /**
     * The offsets of one partition, from the first up to the one that the group had committed.
     *
     * @param keptFrom the topic no longer had those in front of this
     * @param left how many are still to be read. With outside effects, that includes those behind the committed one
     */
    public record Stretch(String topic, int partition, long from, long keptFrom, long to, long left) {}

    /** Counts the records whose work may be lost. */
    public long records() {
        return stretches.stream().mapToLong(each -> each.to() - each.from()).sum();
    }

    /** Counts those that the topics no longer had. */
    public long gone() {
        return stretches.stream()
                .mapToLong(each -> each.keptFrom() - each.from())
                .sum();
    }

    /** Counts the records that are still to be read. */
    public long left() {
        return stretches.stream().mapToLong(Stretch::left).sum();
    }
}
