package io.github.kafkadedup.core.internal.loss;

import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.LossRules;
import io.github.kafkadedup.core.internal.rules.Progress;
import io.github.kafkadedup.core.internal.rules.Stamp;
import io.github.kafkadedup.core.internal.rules.Timeline;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.store.TimelineTable;
import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.content.Partition;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Sets what Kafka has committed beside the database, once. If all witnesses are there, the offsets are stored as the
 * scope's progress. Both share a transaction, so that no restore comes between them.
 */
final class LossCheck {
    private final ScopeSettings scope;
    private final Offsets offsets;
    private final LossRules before;
    private final Map<Partition, Offsets.Committed> committed;
    private final Evidence evidence;
    private final Stamp ofThisInstance;

    /**
     * What a check has found.
     *
     * @param there the witnesses that count and are there
     * @param report what was lost, if this check has measured it
     * @param ofOtherInbox whether some offset was committed for another database
     */
    record Result(
            LossRules rules, Set<Witness> there, @Nullable String report, boolean ofOtherInbox) {}

    LossCheck(ScopeSettings scope, LossRules before, Stamp own, Evidence evidence) {
        this.scope = scope;
        this.offsets = scope.recordSource().offsets();
        this.before = before;
        this.evidence = evidence;
        committed = evidence.committed();
        ofThisInstance = own;
    }

    /**
     * Needs a transaction.
     *
     * @param inHand the first offset of each partition that is about to run
     * @param hasWritten whether this instance has witnesses that no check has covered
     */
    Result run(Tables tables, Map<Partition, Long> inHand, boolean hasWritten) {
        TimelineTable table = tables.timelines();
        Timeline read = table.lock(scope.name());
        List<Stamp> own = Stream.concat(evidence.stamps().stream(), Stream.of(ofThisInstance))
                .filter(stamp -> stamp.inbox() == read.inbox())
                .toList();
        List<Witness> witnesses = LossRules.witnesses(read, own);
        Map<UUID, Integer> found = table.find(scope.name(), witnesses);
        boolean goneBack = LossRules.hasGoneBack(read, own, found) || evidence.isLostFor(read);
        Timeline timeline = goneBack
                ? read.afterLoss(own.stream().mapToLong(Stamp::epoch).max().orElse(0), null)
                : read;

        Map<Partition, Progress> stored = table.progress(scope.name()).stream()
                .filter(each -> each.reader().equals(reader(each.partition())))
                .collect(Collectors.toMap(Progress::partition, each -> each));
        Map<Partition, Progress> next = new HashMap<>(stored);
        boolean measures =
                !timeline.measured() || stored.values().stream().anyMatch(each -> each.epoch() < timeline.epoch());
        if (measures) {
            measure(table, timeline, own, next);
        }
        follow(timeline, inHand, next);

        List<Progress> changed = next.values().stream()
                .filter(each -> !each.equals(stored.get(each.partition())))
                .toList();
        table.replace(
                scope.name(),
                stored.values().stream()
                        .filter(each -> !each.equals(next.get(each.partition())))
                        .toList(),
                changed);
        boolean isNews = measures || hasWritten || !changed.isEmpty();
        Timeline checked = isNews ? timeline.checked() : timeline;
        if (isNews) {
            table.write(scope.name(), checked);
        }
        String report = measures
                ? LossRules.loss(checked, next.values())
                        .map(loss -> LossReport.of(loss, read.version(), scope.effects()))
                        .orElse(null)
                : null;
        if (report != null) {
            tables.scopes().note(scope.name(), HistoryEntry.byEngine("loss", report));
        }
        return new Result(
                new LossRules(checked, Map.copyOf(next), before.callsOutside()),
                witnesses.stream().filter(each -> !goneBack && each.isIn(found)).collect(Collectors.toSet()),
                report,
                committed.values().stream()
                        .map(each -> Stamp.allIn(each.metadata()))
                        .anyMatch(all -> !all.isEmpty() && all.stream().noneMatch(own::contains)));
    }

    /** Returns null for a partition that no group of this instance reads. */
    private @Nullable UUID reader(Partition partition) {
        String group = offsets.group(partition.topic());
        return group == null
                ? null
                : new Hasher()
                        .text(scope.name())
                        .text(group)
                        .text(partition.toString())
                        .uuid();
    }

    private void measure(TimelineTable table, Timeline timeline, List<Stamp> own, Map<Partition, Progress> all) {
        Map<Partition, Offsets.Extent> extents = SourceAway.asking(() -> offsets.extents(timeline.since()));
        all.keySet().retainAll(extents.keySet());
        extents.forEach((partition, extent) -> {
            Offsets.Committed offset = committed.get(partition);
            UUID reader = reader(partition);
            Progress known = all.get(partition);
            if (known == null && reader != null && !timeline.measured() && offsets.mayRead(partition)) {
                known = Progress.begin(reader, partition, beginning(table, partition, own), 0);
            }
            if (known != null && known.epoch() < timeline.epoch()) {
                all.put(
                        partition,
                        known.afterLoss(
                                timeline.epoch(),
                                offset == null ? null : offset.offset(),
                                extent,
                                before.callsOutside()));
            }
        });
    }

    /** For a backup that is older than a partition's progress. It never goes in front of where the library began. */
    private long beginning(TimelineTable table, Partition partition, List<Stamp> own) {
        Progress remembered = before.partitions().get(partition);
        if (remembered == null && !committed.containsKey(partition)) {
            return Progress.NOWHERE;
        }
        long origin = remembered != null
                ? remembered.origin()
                : own.stream().mapToLong(Stamp::origin).max().orElse(Progress.NOWHERE);
        return table.lastSuccess(scope.name(), partition)
                .map(last -> origin == Progress.NOWHERE ? last + 1 : Math.min(origin, last + 1))
                .orElse(origin);
    }

    private void follow(Timeline timeline, Map<Partition, Long> inHand, Map<Partition, Progress> all) {
        BiConsumer<Partition, Long> begin = (partition, offset) -> Optional.ofNullable(reader(partition))
                .ifPresent(reader -> all.merge(
                        partition,
                        Progress.begin(reader, partition, evidence.settled(partition, offset), timeline.epoch()),
                        (known, fresh) -> known.meeting(fresh.passed())));
        committed.forEach((partition, offset) -> {
            begin.accept(partition, offset.offset());
            // The offset was read before this transaction. Its consumer may have rewound since, and said so.
            Progress earlier = before.partitions().get(partition);
            boolean wasRewound = timeline.lostAt() == null
                    || (earlier != null
                            && earlier.epoch() == timeline.epoch()
                            && earlier.stage() != Progress.Stage.REWINDING);
            if (wasRewound) {
                all.computeIfPresent(
                        partition, (unused, progress) -> progress.at(evidence.settled(partition, offset.offset())));
            }
        });
        inHand.forEach(begin);
    }
}
