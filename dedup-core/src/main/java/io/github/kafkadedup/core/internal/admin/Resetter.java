package io.github.kafkadedup.core.internal.admin;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.store.ScopeRows;
import io.github.kafkadedup.core.internal.store.ScopeTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.store.TimelineTable;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.operator.Reset;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.springframework.util.Assert;

/** One reset. It deletes all that makes a scope skip a record: its keys, journals, tombstones and closed cases. */
public record Resetter(Store store, ScopeInfo scope, Intent intent) {
    /** An instance notices within a second that its listener has stopped. */
    private static final Duration FOR_LISTENERS_TO_SIGN_OFF = Duration.ofMillis(2500);

    private static final int AT_A_TIME = 1000;

    /** Throws {@link IllegalStateException} if the scope is in use. */
    public Reset run() {
        Tables tables = store.tables();
        String name = scope.name();
        long open = tables.scopeRows().cases(name, true);
        Assert.state(
                open == 0,
                "Scope " + name + " has " + open
                        + " open case(s). Decide them first: their records would not run again");
        Moment end = Moment.in(FOR_LISTENERS_TO_SIGN_OFF);
        while (tables.instances().serving(name) > 0 && !end.hasCome()) {
            LockSupport.parkNanos(Duration.ofMillis(100).toNanos());
        }
        requireNoListener("");
        ScopeRows.Keys keys = tables.scopeRows().keys(name);
        // No application starts before a reset that has begun is ended.
        Assert.state(
                keys.running() == 0 || tables.scopes().resetting().contains(name),
                "Scope " + name + " has " + keys.running()
                        + " attempt(s) that never ended. Start the application, which makes cases of them, and decide those first");
        Reset reset = new Reset(
                keys.count(), tables.scopeRows().cases(name, false), scope.effects() != Effects.TRANSACTIONAL);
        if (!intent.dryRun()) {
            forget(reset, keys.lastChange() + 1);
        }
        return reset;
    }

    private void requireNoListener(String more) {
        long instances = store.tables().instances().serving(scope.name());
        Assert.state(
                instances == 0,
                "Scope " + scope.name() + " is running in " + instances
                        + " instance(s). Stop them first. One that has died counts for 30 seconds more" + more);
    }

    /** While the flag is set no instance starts, so a reset that is cut short cannot leave a rewind to skip half the records. */
    private void forget(Reset reset, long before) {
        Tables tables = store.tables();
        String name = scope.name();
        String unfinished =
                ". The reset has begun and not ended, and the scope will not start until you reset it again";
        tables.scopes().set(name, ScopeTable.Flag.RESETTING, true);
        // In a new epoch, the keys that Kafka's offsets name are not missed.
        Store.retrying(() -> store.transaction(together -> {
            TimelineTable timelines = together.timelines();
            timelines.write(name, timelines.lock(name).afterReset());
            timelines.replace(name, timelines.progress(name), List.of());
            return true;
        }));
        try {
            deleteKeys(before, unfinished);
            deleteTheRest();
        } catch (InboxException e) {
            throw new InboxException(e.getMessage() + unfinished, e);
        }
        requireNoListener(unfinished);
        Assert.state(
                tables.scopeRows().keys(name).count() == 0 && tables.scopeRows().cases(name, true) == 0,
                "Something has written to scope " + name + " meanwhile. Stop it" + unfinished);
        String note = "%s key(s) and %s closed case(s). %s".formatted(reset.keys(), reset.closedCases(), intent.why());
        store.inTransaction(together -> {
            together.scopes().set(name, ScopeTable.Flag.RESETTING, false);
            together.scopes().note(name, HistoryEntry.byPerson(intent.who(), "reset", note.strip()));
        });
    }

    private void deleteKeys(long before, String unfinished) {
        Tables tables = store.tables();
        long deleted = 0;
        for (State state : State.values()) {
            // Going on from the last time skips the dead index entries of the rows that are gone.
            for (var some = tables.scopeRows().oldestKeys(scope.name(), state, 0, before);
                    !some.isEmpty();
                    some = tables.scopeRows()
                            .oldestKeys(
                                    scope.name(),
                                    state,
                                    some.get(some.size() - 1).getValue(),
                                    before)) {
                requireNoListener(unfinished);
                deleted += tables.expired()
                        .deleteRows(some.stream().map(Map.Entry::getKey).toList(), before);
                intent.progress().accept(deleted);
            }
        }
    }

    private void deleteTheRest() {
        for (boolean more = true; more; ) {
            more = store.tables().steps().deleteLeftOvers()
                    || store.tables().expired().deleteTombstones(scope.name(), Long.MAX_VALUE, AT_A_TIME) > 0
                    || store.transaction(tables -> tables.scopeRows().deleteClosedCases(scope.name())) > 0;
        }
    }
}
