package io.github.kafkadedup.core.internal.admin;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.Timeline;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.operator.Recovery;
import java.time.Instant;
import org.springframework.util.Assert;

/** A person's word that the database has gone back in time. The application finds it, and asks the broker for the offsets. */
public record LossDeclaration(Store store, ScopeInfo scope, Instant since, Intent intent) {
    public Recovery run() {
        String name = scope.name();
        Assert.isTrue(
                scope.compensationTopic() != null,
                "Scope " + name + " has no listener, so there is no topic to read again");
        Assert.isTrue(
                since.toEpochMilli() >= 0
                        && since.toEpochMilli() <= store.tables().expired().now(),
                since + " is in the future, or before 1970");
        Timeline timeline = store.tables().timelines().read(name);
        Assert.isTrue(
                scope.retention() == null || since.toEpochMilli() >= timeline.purgedBefore(),
                () -> "The keys from before " + Instant.ofEpochMilli(timeline.purgedBefore())
                        + " may be purged, so their records would run again. Name a later time");
        long cases = store.tables().scopeRows().cases(name, true);
        boolean runs = scope.effects() == Effects.TRANSACTIONAL;
        Recovery recovery = new Recovery(
                store.tables().timelines().progress(name).stream()
                        .map(each -> each.partition().toString())
                        .distinct()
                        .sorted()
                        .toList(),
                runs ? cases : 0,
                !runs && scope.hasReconciler() ? cases : 0,
                !runs && !scope.hasReconciler() ? cases : 0);
        if (!intent.dryRun()) {
            Store.retrying(() -> store.transaction(tables -> {
                tables.timelines().write(name, tables.timelines().lock(name).afterLoss(0, since.toEpochMilli()));
                tables.scopes()
                        .note(
                                name,
                                HistoryEntry.byPerson(
                                        intent.who(), "recover", ("Since " + since + ". " + intent.why()).strip()));
                return true;
            }));
        }
        return recovery;
    }
}
