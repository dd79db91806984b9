package io.github.kafkadedup.core.internal.loss;

import io.github.kafkadedup.core.internal.rules.LossRules;
import io.github.kafkadedup.core.internal.rules.Progress;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.TimelineTable;
import io.github.kafkadedup.core.spi.Losses;
import java.util.List;
import java.util.UUID;
import java.util.function.BiFunction;

/** What one database has lost of a scope's partitions, as the consumers that read it again see it. */
record Rereads(String scope, Store store) {
    static List<Losses.Stretch> stretches(LossRules rules) {
        return !rules.isRereading()
                ? List.of()
                : rules.partitions().values().stream()
                        .filter(each -> each.stage() != Progress.Stage.WHOLE)
                        .map(each -> new Losses.Stretch(
                                rules.timeline().inbox(),
                                each.partition(),
                                each.epoch(),
                                each.stage() == Progress.Stage.REWINDING ? each.passed() : null,
                                each.lost().readTo()))
                        .toList();
    }

    /** Changes a reader's progress, unless a newer loss has made the stretch void. The change also takes the database's time. */
    void advance(UUID reader, Losses.Stretch stretch, BiFunction<Progress, Long, Progress> change) {
        store.inTransaction(tables -> {
            TimelineTable timelines = tables.timelines();
            long now = timelines.lock(scope).now();
            List<Progress> old = timelines.progress(scope).stream()
                    .filter(each -> each.reader().equals(reader) && each.epoch() == stretch.epoch())
                    .toList();
            timelines.replace(
                    scope,
                    old,
                    old.stream().map(each -> change.apply(each, now)).toList());
        });
    }
}
