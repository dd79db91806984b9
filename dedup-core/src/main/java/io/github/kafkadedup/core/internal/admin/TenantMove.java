package io.github.kafkadedup.core.internal.admin;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.LossRules;
import io.github.kafkadedup.core.internal.rules.Progress;
import io.github.kafkadedup.core.internal.rules.Timeline;
import io.github.kafkadedup.core.internal.store.MoveTable;
import io.github.kafkadedup.core.internal.store.MoveTable.Stage;
import io.github.kafkadedup.core.internal.store.SendingTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.TenantRows;
import io.github.kafkadedup.core.internal.store.TimelineTable;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.operator.Move;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * Takes a tenant's keys, cases, journals and sends to another database. From its beginning on the tenant runs in neither, and its records
 * are postponed. From its end on it may run in the new one, and never again in the old. A move that is cut short goes on when it is
 * asked for again.
 */
public record TenantMove(Store from, Store to, String tenant, Intent intent) {
    private static final Duration FOR_UNSEEN_WORK =
            MoveTable.LOOK_LASTS.plus(MoveTable.WORK_LASTS).plusSeconds(2);
    private static final Duration FOR_RUNNING_WORK = Duration.ofSeconds(60);
    private static final Duration FOR_THE_SENDS = Duration.ofMinutes(10);
    private static final int MOST_COPIES = 3;

    /** Throws {@link IllegalStateException} if the two databases do not fit, or the tenant's work does not end. */
    public Move run() {
        List<ScopeInfo> scopes = from.tables().scopes().all().stream()
                .filter(ScopeInfo::hasTenants)
                .toList();
        Assert.state(!scopes.isEmpty(), "No scope in the tenant's database has tenants");
        scopes.forEach(this::requireFit);
        Assert.state(
                stage(from) != Stage.ARRIVING && stage(to) != Stage.LEAVING,
                "Another move of the tenant has not ended. Let that one end first, by asking for it again");
        boolean hasLeft = stage(from) == Stage.LEFT;
        Assert.state(
                !hasLeft
                        || stage(to) == Stage.ARRIVING
                        || (source().count("dedup_inbox") > 0
                                && stage(to) == null
                                && target().count("dedup_inbox") > 0),
                "The tenant has left that database already");
        Assert.state(
                hasLeft || stage(to) != null || target().count("dedup_inbox") + target().count("dedup_case") == 0,
                "The tenant has keys or cases in both databases, and a move would replace those in the new one");
        if (intent.dryRun()) {
            return source().tally().counts();
        }
        Move moved = hasLeft ? target().tally().counts() : copy();
        scopes.forEach(scope -> Stream.of(from, to).forEach(store -> beginEpoch(store, scope.name())));
        to.tables().moves().delete(tenant);
        TenantCopy.delete(from, tenant);
        String note = "Tenant %s, with %s key(s), %s case(s) and %s send(s) in all scopes. %s"
                .formatted(tenant, moved.keys(), moved.cases(), moved.sends(), intent.why())
                .strip();
        for (ScopeInfo scope : scopes) {
            from.tables().scopes().note(scope.name(), HistoryEntry.byPerson(intent.who(), "moved away", note));
            to.tables().scopes().note(scope.name(), HistoryEntry.byPerson(intent.who(), "moved here", note));
        }
        return moved;
    }

    private TenantRows source() {
        return from.tables().ofTenant(tenant);
    }

    private TenantRows target() {
        return to.tables().ofTenant(tenant);
    }

    private @Nullable Stage stage(Store store) {
        return store.tables().moves().stage(tenant);
    }

    private void requireFit(ScopeInfo scope) {
        String name = scope.name();
        Assert.state(
                to.tables()
                        .scopes()
                        .find(name)
                        .filter(there ->
                                there.hasTenants() && there.keyDefinition().equals(scope.keyDefinition()))
                        .isPresent(),
                "The new database does not have the scope " + name
                        + " with the same keys. List it in Tenants.databases first, and let the application open it");
        Assert.state(
                from.tables().scopes().inboxId(name) != to.tables().scopes().inboxId(name),
                "Both are the same database");
        Assert.state(
                !rules(from, scope).hasUnreadLoss() && !rules(to, scope).hasUnreadLoss(),
                "Scope " + name + " is reading lost records again. Let that end first");
        // The new database knows nothing of that loss, and would run them without asking.
        LossRules rules = rules(from, scope);
        Assert.state(
                !rules.callsOutside() || from.tables().timelines().isClear(name),
                "In scope " + name
                        + " records that the tenant's database has lost may be still postponed. Let the application run those first");
        Assert.state(
                rules.timeline().lostAt() == null
                        || source().cases(name).stream()
                                .noneMatch(stored -> stored.state().open()
                                        && rules.handling(new Origin.Replayed(
                                                        stored.id(),
                                                        stored.version(),
                                                        stored.view().opened()))
                                                == LossRules.Handling.ASK),
                "In scope " + name
                        + " the tenant has open cases from before its database went back in time. Decide those first");
    }

    private static LossRules rules(Store store, ScopeInfo scope) {
        TimelineTable timelines = store.tables().timelines();
        return new LossRules(
                timelines.read(scope.name()),
                timelines.progress(scope.name()).stream()
                        .collect(Collectors.toMap(
                                Progress::partition,
                                each -> each,
                                (one, other) -> one.stage() == Progress.Stage.WHOLE ? other : one)),
                scope.effects() != Effects.TRANSACTIONAL);
    }

    private Move copy() {
        to.tables().moves().write(tenant, Stage.ARRIVING);
        from.tables().moves().write(tenant, Stage.LEAVING);
        Moment unseenIsOver = Moment.in(FOR_UNSEEN_WORK);
        TenantCopy copy = new TenantCopy(from, to, tenant, intent.progress());
        for (int copies = 1; ; copies++) {
            await(
                    () -> unseenIsOver.hasCome() && source().running() == 0,
                    "Some of the tenant's work is still running");
            TenantRows.Tally before = source().tally();
            copy.copyAllButSends();
            TenantRows.Tally after = source().tally();
            if (after.equals(before.with(after.counts().sends()))) {
                return new Move(after.counts().keys(), after.counts().cases(), handOverSends(copy));
            }
            Assert.state(
                    copies < MOST_COPIES,
                    () -> unfinished("The tenant's keys or cases keep changing, as when a person decides them"));
        }
    }

    /** Under the leases of their orders, so that no relay here delivers a late copy behind what the new database has sent. */
    private long handOverSends(TenantCopy copy) {
        long owner = ThreadLocalRandom.current().nextLong();
        SendingTable leases = from.tables().sending();
        List<UUID> orders = source().hashes("dedup_outbox", "order_hash");
        try {
            for (List<UUID> some : Session.inParts(orders, any -> 1, Session.LONGEST_LIST)) {
                await(
                        () -> leases.take(some, owner, FOR_THE_SENDS).size() == some.size(),
                        "A relay is still at the tenant's sends");
            }
            long sends = source().count("dedup_outbox");
            copy.copySends();
            from.tables().moves().write(tenant, Stage.LEFT);
            TenantCopy.deleteSends(from, tenant);
            return sends;
        } finally {
            leases.release(orders, owner);
        }
    }

    private static void await(BooleanSupplier condition, String otherwise) {
        for (Moment end = Moment.in(FOR_RUNNING_WORK); !condition.getAsBoolean(); LockSupport.parkNanos(100_000_000)) {
            Assert.state(!end.hasCome(), () -> unfinished(otherwise));
        }
    }

    private static String unfinished(String why) {
        return why + ". The move has begun and not ended, so the tenant's records wait until you move it again";
    }

    private static void beginEpoch(Store store, String scope) {
        Store.retrying(() -> store.transaction(tables -> {
            TimelineTable timelines = tables.timelines();
            Timeline before = timelines.lock(scope);
            Timeline after = before.afterMove();
            List<Progress> whole = timelines.progress(scope).stream()
                    .filter(each -> each.epoch() == before.epoch())
                    .toList();
            timelines.write(scope, after);
            timelines.replace(
                    scope,
                    whole,
                    whole.stream().map(each -> each.inEpoch(after.epoch())).toList());
            return true;
        }));
    }
}
