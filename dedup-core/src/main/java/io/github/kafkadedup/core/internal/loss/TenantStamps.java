package io.github.kafkadedup.core.internal.loss;

import io.github.kafkadedup.core.internal.local.FailoverGuard;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.rules.Stamp;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Losses;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The stamps of one scope's tenants' databases. An offset's metadata has those that fit, and the main database keeps the others.
 * The stamps that Kafka had when a partition came here are passed on, since their databases may not be in use here.
 */
public final class TenantStamps {
    /** In witnesses, of which a stamp's other numbers take about one. */
    private static final int ROOM_OF_A_STAMP = 4;

    private static final int ROOM_OF_THE_MAIN_STAMP = 9;

    private final ScopeSettings scope;
    private final Store store;
    private final LossWatch main;
    private final Witnesses witnesses;
    private final Map<Long, Stamp> inMetadata = new HashMap<>();
    private final Map<Long, Stamp> lastTaken = new HashMap<>();
    private final AtomicLong assignments = new AtomicLong(1);
    private long passedOn;

    /** Takes the main database's parts. */
    public TenantStamps(ScopeSettings scope, Store store, LossWatch main, Witnesses witnesses) {
        this.scope = scope;
        this.store = store;
        this.main = main;
        this.witnesses = witnesses;
    }

    public void noteAssignment() {
        assignments.incrementAndGet();
    }

    /** As {@link Losses#stamp}, for the main database and these. Throws if the broker or the main database is needed, and away. */
    public synchronized @Nullable String stamp(Stream<LossWatch> databases, int room) {
        long assigned = assignments.get();
        if (passedOn != assigned) {
            Evidence.stampsOf(scope.recordSource().offsets().committed()).stream()
                    .filter(stamp -> stamp.isOfTenants(scope.name()))
                    .forEach(stamp -> inMetadata.merge(stamp.inbox(), stamp, Stamp::and));
            passedOn = assigned;
        }
        databases.forEach(this::take);
        if (inMetadata.size() > Math.max(1, (room - ROOM_OF_THE_MAIN_STAMP) / ROOM_OF_A_STAMP)) {
            Stamp overflow = Stamp.ofOverflow(scope.name());
            inMetadata.put(overflow.inbox(), overflow);
            keep(
                    inMetadata.values().stream()
                            .filter(stamp -> !stamp.equals(overflow))
                            .toList(),
                    tables -> {});
            inMetadata.keySet().retainAll(Set.of(overflow.inbox()));
        }
        String own = main.stamp(room);
        return own == null
                ? null
                : Stream.concat(Stream.of(own), inMetadata.values().stream().map(Stamp::toString))
                        .collect(Collectors.joining(" "));
    }

    /** Also called for a database that is no longer listed. One that has been checked has seen what others had stamped. */
    public synchronized void take(LossWatch database) {
        boolean isChecked = !database.isUnchecked();
        Stamp own = database.ownStamp().cut();
        if ((own.epoch() != 0 || !own.witnesses().isEmpty()) && !own.equals(lastTaken.put(own.inbox(), own))) {
            inMetadata.merge(own.inbox(), own, (known, any) -> isChecked ? own : own.and(known));
        }
    }

    /** Stores stamps in the main database, in one transaction with something else. */
    public void keep(List<Stamp> stamps, Consumer<Tables> also) {
        main.requireChecked(List.of());
        FailoverGuard guard = new FailoverGuard(witnesses);
        UUID witness = UUID.randomUUID();
        long now = Store.retrying(() -> store.transaction(tables -> {
            long time = Math.max(
                    main.millis(), tables.timelines().lock(scope.name()).now());
            guard.confirm(() -> tables);
            also.accept(tables);
            tables.stamps().add(stamps);
            tables.postponed().notePassed(scope.name(), List.of(witness), time);
            guard.beforeLastWrite();
            return time;
        }));
        guard.committed(Witness.passing(witness, now));
    }
}
