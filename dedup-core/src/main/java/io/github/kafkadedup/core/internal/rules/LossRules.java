package io.github.kafkadedup.core.internal.rules;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.operator.Loss;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.content.Partition;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/**
 * Whether a database has gone back in time, and what that means for a delivery. It has no effects.
 *
 * @param partitions those that this instance reads
 * @param suspectsWait whether records are still postponed that were so when the last loss had been read again
 */
public record LossRules(
        Timeline timeline,
        Map<Partition, Progress> partitions,
        boolean callsOutside,
        boolean isRereading,
        boolean suspectsWait) {
    /** The wait is measured in the main database, a moment apart from the time here. */
    private static final long BETWEEN_CLOCKS_MILLIS = 1000;

    public enum Handling {
        /** Lost records go first. */
        WAIT,
        /** Its outside effects may have happened, whatever the inbox says. */
        ASK,
        AS_USUAL
    }

    public LossRules(Timeline timeline, Map<Partition, Progress> partitions, boolean callsOutside) {
        this(
                timeline,
                partitions,
                callsOutside,
                partitions.values().stream().anyMatch(each -> each.stage() != Progress.Stage.WHOLE),
                false);
    }

    /** Takes how long the oldest record that is postponed for this database has waited, or zero. */
    public LossRules withPostponed(Duration longestWait) {
        boolean suspects = callsOutside
                && timeline.lostAt() != null
                && !longestWait.isZero()
                && timeline.now() - longestWait.toMillis() <= rereadAt() + BETWEEN_CLOCKS_MILLIS;
        return new LossRules(timeline, partitions, callsOutside, isRereading, suspects);
    }

    public boolean hasUnreadLoss() {
        return isRereading || !timeline.measured();
    }

    /** Tells whether the consumer has yet to seek back over lost records of the partition. */
    public boolean isRewinding(Partition partition) {
        Progress progress = isRereading ? partitions.get(partition) : null;
        return progress != null && progress.stage() == Progress.Stage.REWINDING;
    }

    /**
     * Takes the stamps of this inbox.
     *
     * @param found the version that each witness has now, for those that are there
     */
    public static boolean hasGoneBack(Timeline timeline, List<Stamp> stamps, Map<UUID, Integer> found) {
        return stamps.stream().anyMatch(stamp -> stamp.epoch() > timeline.epoch())
                || witnesses(timeline, stamps).stream()
                        .anyMatch(witness -> !witness.isIn(found) && !mayBePurged(witness, found, timeline));
    }

    /** A key that was purged may have begun anew, but a case has not. */
    private static boolean mayBePurged(Witness witness, Map<UUID, Integer> found, Timeline timeline) {
        return witness.millis() < timeline.purgedBefore()
                && (!found.containsKey(witness.id()) || witness.kind() != Witness.Kind.CASE);
    }

    /** Those of earlier epochs are lost or reset, and that is known. */
    public static List<Witness> witnesses(Timeline timeline, List<Stamp> stamps) {
        return stamps.stream()
                .filter(stamp -> stamp.epoch() == timeline.epoch())
                .flatMap(stamp -> stamp.witnesses().stream())
                .distinct()
                .toList();
    }

    public boolean hasMet(Partition partition) {
        Progress progress = partitions.get(partition);
        return progress != null && progress.passed() != Progress.NOWHERE;
    }

    public Handling handling(Origin origin) {
        if (origin instanceof Origin.Replayed taken) {
            // It has come back with the database, or was made of a lost record.
            return callsOutside
                            && timeline.lostAt() != null
                            && (isRereading || taken.opened().toEpochMilli() <= rereadAt())
                    ? Handling.ASK
                    : Handling.AS_USUAL;
        }
        if (!isRereading || !(origin instanceof Origin.Live live)) {
            // A postponed record may be a lost one, and any other may be its copy.
            return suspectsWait ? Handling.ASK : Handling.AS_USUAL;
        }
        Progress progress = partitions.get(live.at().inPartition());
        if (isRewinding(live.at().inPartition())) {
            return Handling.WAIT;
        }
        if (!callsOutside) {
            return Handling.AS_USUAL;
        }
        // A newer record may be a copy of one that another partition has lost.
        return progress != null && live.at().offset() < progress.lost().readTo() ? Handling.ASK : Handling.WAIT;
    }

    private long rereadAt() {
        return partitions.values().stream()
                .mapToLong(each -> each.lost().readAt())
                .reduce(requireNonNullElse(timeline.lostAt(), 0L), Math::max);
    }

    /** Sums up the last loss, from the progress of any groups. */
    public static Optional<Loss> loss(Timeline timeline, Collection<Progress> all) {
        List<Progress> measured =
                all.stream().filter(each -> each.epoch() == timeline.epoch()).toList();
        List<Loss.Stretch> stretches = measured.stream()
                .filter(each -> each.lost().from() < each.lost().readTo())
                .sorted(Comparator.comparing((Progress each) -> each.partition().topic())
                        .thenComparing(each -> each.partition().number()))
                .map(each -> new Loss.Stretch(
                        each.partition().topic(),
                        each.partition().number(),
                        each.lost().from(),
                        each.lost().keptFrom(),
                        each.lost().to(),
                        each.left()))
                .toList();
        boolean over = timeline.measured() && measured.stream().allMatch(each -> each.stage() == Progress.Stage.WHOLE);
        return Optional.ofNullable(timeline.lostAt()).map(at -> new Loss(Instant.ofEpochMilli(at), over, stretches));
    }
}
