package io.github.kafkadedup.core.internal.tenants;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.FailoverGuard;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.store.PostponedTable;
import io.github.kafkadedup.core.internal.store.PostponedTable.Queue;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stores records in the main database that cannot run now, so that their partitions go on. Later records of the same tenant and
 * partition go behind them. While this instance knows that none of its partitions has any, finding that out costs nothing.
 */
public final class Postponing {
    private static final Logger LOG = LoggerFactory.getLogger(Postponing.class);

    private final String scope;
    private final Store store;
    private final LossWatch losses;
    private final Witnesses witnesses;

    // It rises on either side of each store, and with each assignment.
    private final AtomicLong changes = new AtomicLong(1);
    private final AtomicInteger storing = new AtomicInteger();
    private volatile long noneAt;
    private volatile Moment nextLogLine = Moment.now();

    /** Takes the main database's parts. */
    public Postponing(String scope, Store store, LossWatch losses, Witnesses witnesses) {
        this.scope = scope;
        this.store = store;
        this.losses = losses;
        this.witnesses = witnesses;
    }

    /** A partition's last owner may have postponed some of its records. */
    void noteAssignment() {
        changes.incrementAndGet();
    }

    private static Position at(Operation live) {
        return ((Origin.Live) live.origin()).at();
    }

    Queue queueOf(Operation live) {
        return Queue.of(scope, requireNonNull(live.tenant()), at(live).inPartition());
    }

    /** Tells whether the main database may have lost some in front of this record, which the consumer has yet to read again. */
    boolean isBehindALoss(Position position) {
        return losses.rules().isRewinding(position.inPartition());
    }

    boolean isBehindALoss(Operation live) {
        return isBehindALoss(at(live));
    }

    boolean mayHaveAny() {
        return noneAt != changes.get();
    }

    /** Returns those of the queues that have records. Throws while the main database is away. */
    Set<Queue> withRecords(Collection<Queue> queues) {
        boolean isQuiet = storing.get() == 0;
        long before = changes.get();
        losses.requireChecked(List.of());
        FailoverGuard guard = new FailoverGuard(witnesses);
        Optional<Set<UUID>> found = store.tables()
                .postponed()
                .withRecords(scope, queues.stream().map(Queue::hash).toList());
        guard.confirm(store::tables);
        if (found.isEmpty() && isQuiet && storing.get() == 0) {
            noneAt = before;
        }
        return queues.stream()
                .filter(queue -> found.orElse(Set.of()).contains(queue.hash()))
                .collect(Collectors.toSet());
    }

    /** Takes live records of one tenant. Throws while the main database or their source is away. */
    void store(List<Operation> records, @Nullable String database, String why) {
        losses.requireChecked(records);
        FailoverGuard guard = new FailoverGuard(witnesses);
        long now = losses.millis();
        List<PostponedTable.Row> rows = records.stream()
                .map(record -> new PostponedTable.Row(
                        new Hasher().text(scope).text(at(record).toString()).uuid(),
                        queueOf(record),
                        at(record),
                        record.hash(),
                        record.order(),
                        record.recordKeyDigest().get(),
                        now,
                        SourceAway.asking(record.original())))
                .toList();
        storing.incrementAndGet();
        changes.incrementAndGet();
        try {
            guard.confirm(store::tables);
            guard.beforeLastWrite();
            insert(database, rows);
            guard.committed(Witness.passing(rows.get(rows.size() - 1).hash(), now));
        } finally {
            changes.incrementAndGet();
            storing.decrementAndGet();
        }
        if (!why.isEmpty() && nextLogLine.hasCome()) {
            nextLogLine = Moment.in(Duration.ofMinutes(1));
            LOG.warn(
                    "Scope {}: the records of tenant {} are postponed, and will run by themselves. {}",
                    scope,
                    records.get(0).tenant(),
                    why);
        }
    }

    private void insert(@Nullable String database, List<PostponedTable.Row> rows) {
        try {
            store.tables().postponed().insert(scope, database, rows);
        } catch (LostRace someAreThere) {
            // H2 does not pass over them.
            rows.forEach(
                    row -> Store.tryUnlessBusy(() -> store.tables().postponed().insert(scope, database, List.of(row))));
        }
    }
}
