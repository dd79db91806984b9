package io.github.kafkadedup.core.internal.loss;

import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.rules.Stamp;
import io.github.kafkadedup.core.internal.rules.Timeline;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.content.Partition;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What is known of a database outside it. It is gathered before that database is read, which therefore has all that it rests on,
 * unless it has gone back.
 *
 * @param stamps those of the offsets, of any database, and those that the main database keeps for this one
 * @param firstPostponed the database may yet get the work of these offsets, although they are committed
 * @param unknownSince when the main database was found to have lost what it kept for this one, or null
 */
record Evidence(
        Map<Partition, Offsets.Committed> committed,
        List<Stamp> stamps,
        Map<Partition, Long> firstPostponed,
        @Nullable Long unknownSince) {
    /** Takes the main database's tables, and the number of the database that this is about. */
    static Evidence gather(ScopeSettings scope, Tables main, long inbox) {
        Map<Partition, Offsets.Committed> committed =
                SourceAway.asking(scope.recordSource().offsets()::committed);
        List<Stamp> stamps = stampsOf(committed);
        if (!scope.hasTenants()) {
            return new Evidence(committed, stamps, Map.of(), null);
        }
        // In front of the stamps. A page that is deleted between the two reads has stored the stamp of its work.
        Map<Partition, Long> firstPostponed = main.postponed().firstOffsets(scope.name());
        boolean restsOnMain = stamps.contains(Stamp.ofOverflow(scope.name()))
                && stamps.stream().noneMatch(stamp -> stamp.inbox() == inbox);
        return new Evidence(
                committed,
                Stream.concat(stamps.stream(), main.stamps().read(List.of(inbox)).stream())
                        .toList(),
                firstPostponed,
                restsOnMain ? main.timelines().read(scope.name()).lostAt() : null);
    }

    static List<Stamp> stampsOf(Map<Partition, Offsets.Committed> committed) {
        return committed.values().stream()
                .map(Offsets.Committed::metadata)
                .distinct()
                .flatMap(text -> Stamp.allIn(text).stream())
                .toList();
    }

    /** Returns the offset in front of which the database has all its work. */
    long settled(Partition partition, long offset) {
        return Math.min(offset, firstPostponed.getOrDefault(partition, offset));
    }

    /** Tells whether nothing can show any more that the database is whole, since its last check is older than that loss. */
    boolean isLostFor(Timeline timeline) {
        return unknownSince != null && timeline.version() > 0 && timeline.version() < unknownSince;
    }
}
