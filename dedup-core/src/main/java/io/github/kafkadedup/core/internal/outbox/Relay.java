package io.github.kafkadedup.core.internal.outbox;

import io.github.kafkadedup.core.internal.store.OutboxTable;
import io.github.kafkadedup.core.internal.store.RelayTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Publisher;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Delivers one producer's stored sends: those of this instance as soon as they have committed, and in its turn those
 * that anybody has left behind. It has a thread only while there is something to do.
 */
final class Relay {
    private static final Logger LOG = LoggerFactory.getLogger(Relay.class);
    private static final int MOST_ROWS = 2000;
    // Under load, sends that commit within this time share their round's statements.
    private static final long BETWEEN_ROUNDS = Duration.ofMillis(10).toNanos();
    // After this long the others take a send for overdue, so what is remembered of it would only make a second copy.
    private static final long STALLED = Duration.ofSeconds(2).toNanos();
    private static final int MOST_AHEAD = 10_000;
    private static final Duration TURN = Duration.ofSeconds(5);

    final String id;
    private final RelayTable.Identity identity;
    private volatile Publisher publisher;
    private final BiConsumer<UUID, String> handOver;
    private final Store store;
    private final Executor threads;
    private final Compaction compaction;
    private final long owner = ThreadLocalRandom.current().nextLong();
    private final Set<UUID> orders = new LinkedHashSet<>();
    private volatile @Nullable String problem;
    private volatile long roundBegan = System.nanoTime();
    private long ahead;
    private boolean running;
    private boolean sweepWanted;
    private boolean closed;

    private volatile boolean registered;

    // These are the running thread's.
    private int window = MOST_ROWS;
    private long sweptUpTo = -1;

    /** Takes what passes an order on to the relay with another id. */
    Relay(
            String id,
            RelayTable.Identity identity,
            Publisher publisher,
            Store store,
            Executor threads,
            Compaction compaction,
            BiConsumer<UUID, String> handOver) {
        this.id = id;
        this.identity = identity;
        this.handOver = handOver;
        this.publisher = publisher;
        this.store = store;
        this.threads = threads;
        this.compaction = compaction;
    }

    Publisher publisher() {
        return publisher;
    }

    RelayTable.Identity identity() {
        return identity;
    }

    /** A factory that is made anew may have other credentials. */
    void replace(Publisher newer) {
        Publisher older = publisher;
        publisher = newer;
        older.close();
    }

    boolean isRegistered() {
        return registered;
    }

    /** Takes the orders of sends that are ready to go. */
    synchronized void announce(List<UUID> ready) {
        if (!isStalled()) {
            orders.addAll(ready);
            ahead += ready.size();
            start();
        }
    }

    /** Makes a thread wait that is far ahead of a working relay. */
    synchronized void keepPace() {
        waitWhile(() -> ahead > MOST_AHEAD && problem == null, STALLED);
    }

    synchronized void sweep() {
        sweepWanted = true;
        start();
    }

    private boolean isStalled() {
        return running && System.nanoTime() - roundBegan > STALLED;
    }

    private void start() {
        if (!running && !closed) {
            running = true;
            roundBegan = System.nanoTime() - Math.min(System.nanoTime() - roundBegan, BETWEEN_ROUNDS);
            threads.execute(this::run);
        }
    }

    /** Waits until this instance's sends are delivered, but not for a broker that is away. */
    synchronized void awaitIdle(Duration patience) {
        waitWhile(() -> running && problem == null, patience.toNanos());
    }

    private void waitWhile(BooleanSupplier condition, long nanos) {
        try {
            for (long end = System.nanoTime() + nanos;
                    condition.getAsBoolean() && !isStalled() && System.nanoTime() - end < 0; ) {
                wait(50);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void run() {
        for (boolean more = true; more; more = hasWork()) {
            try {
                work();
            } catch (RuntimeException | Error e) {
                note(e);
                sweptUpTo = -1;
                forget();
            }
        }
    }

    private synchronized boolean hasWork() {
        running = !closed && (!orders.isEmpty() || sweepWanted || sweptUpTo >= 0);
        ahead = orders.isEmpty() ? 0 : ahead;
        notifyAll();
        return running;
    }

    private void work() {
        if (!registered) {
            Store.retrying(() -> store.transaction(tables -> {
                tables.relays().register(id, identity);
                return true;
            }));
            registered = true;
        }
        if (isUnhurried()) {
            LockSupport.parkNanos(roundBegan + BETWEEN_ROUNDS - System.nanoTime());
        }
        relay(take());
        sweepOnePage();
    }

    private synchronized boolean isUnhurried() {
        return ahead < OutboxTable.LONGEST_LIST && sweptUpTo < 0 && window == MOST_ROWS;
    }

    private synchronized List<UUID> take() {
        List<UUID> taken = orders.stream()
                .limit(Math.min(window, OutboxTable.LONGEST_LIST))
                .toList();
        taken.forEach(orders::remove);
        return taken;
    }

    /** The cursor lasts for one pass, so a row that commits late with a lower id is found by the next. */
    private void sweepOnePage() {
        synchronized (this) {
            sweptUpTo = sweepWanted ? Math.max(0, sweptUpTo) : sweptUpTo;
            sweepWanted = false;
        }
        if (sweptUpTo < 0) {
            return;
        }
        RelayTable turns = store.tables().relays();
        List<Map.Entry<Long, UUID>> page =
                turns.takeTurn(id, owner, TURN) ? store.tables().outbox().overdue(id, sweptUpTo) : List.of();
        if (page.isEmpty()) {
            sweptUpTo = -1;
            turns.endTurn(id, owner);
        } else {
            sweptUpTo = page.get(page.size() - 1).getKey();
            relay(page.stream().map(Map.Entry::getValue).distinct().toList());
        }
    }

    private void relay(List<UUID> some) {
        if (some.isEmpty()) {
            return;
        }
        roundBegan = System.nanoTime();
        RelayRound round = new RelayRound(store.tables(), id, publisher);
        round.run(some, window);
        // An old client cannot split a batch that is too large for its topic, so after a failure rows go singly.
        window = round.failure != null && round.arrived.isEmpty() ? 1 : Math.min(MOST_ROWS, 4 * window);
        if (round.failure != null || !round.arrived.isEmpty()) {
            note(round.failure);
        }
        synchronized (this) {
            if (isStalled()) {
                forget();
            }
            ahead = Math.max(0, ahead - round.arrived.size());
            orders.addAll(round.unfinished);
        }
        round.handedOver.forEach(handOver);
        compaction.afterDeleting(
                round.arrived.size(),
                round.arrived.stream().mapToLong(row -> row.message().size()).sum());
    }

    private synchronized void forget() {
        orders.clear();
        sweepWanted = false;
    }

    private void note(@Nullable Throwable failure) {
        if (failure != null && problem == null && !Thread.currentThread().isInterrupted()) {
            LOG.warn(
                    "Sends of {} are safe in the outbox, but cannot be delivered yet: {}",
                    publisher.name(),
                    Failures.outline(failure));
        } else if (failure == null && problem != null) {
            LOG.info("Sends of {} are being delivered again", publisher.name());
        }
        problem = failure == null ? null : Failures.describe(failure);
    }

    /** Returns why sends are not getting through just now, or null. */
    synchronized @Nullable String problem() {
        return problem == null && isStalled() ? "The broker does not answer" : problem;
    }

    void close() {
        synchronized (this) {
            closed = true;
        }
        publisher.close();
    }
}
