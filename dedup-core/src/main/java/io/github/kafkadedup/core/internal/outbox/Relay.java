package io.github.kafkadedup.core.internal.outbox;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.store.OutboxTable;
import io.github.kafkadedup.core.internal.store.RelayTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.FailureStreak;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Delivers one producer's stored sends: those of this instance as soon as they have committed, and in its turn those that
 * anybody has left behind. It has a thread only while there is something to do. When one topic keeps a round waiting and
 * sends to others are ready, that round keeps its thread, and another thread goes on with those.
 */
final class Relay {
    private static final Logger LOG = LoggerFactory.getLogger(Relay.class);
    private static final int MOST_ROWS = 2000;
    // Under load, sends that commit within this time share their round's statements.
    private static final Duration BETWEEN_ROUNDS = Duration.ofMillis(10);
    // After this long a send is overdue, and is found in the table. So it need not be remembered here.
    private static final Duration STALLED = Duration.ofSeconds(2);
    private static final int MOST_AHEAD = 10_000;
    private static final int MOST_ROUNDS = 8;
    private static final Duration TURN = Duration.ofSeconds(5);

    final String id;
    private final RelayTable.Identity identity;
    private volatile Publisher publisher;
    private final BiConsumer<Ready, String> handOver;
    private final Store store;
    private final Scheduler scheduler;
    private final long owner = ThreadLocalRandom.current().nextLong();
    private final Map<UUID, Ready> ready = new LinkedHashMap<>();
    private final List<Round> rounds = new ArrayList<>();
    private final FailureStreak failures = new FailureStreak();
    private volatile Moment lastBegan = Moment.now();
    private volatile boolean registered;
    private volatile int window = MOST_ROWS;
    private volatile long sweptUpTo = -1;
    private volatile boolean lastFoundAllTaken;
    private long ahead;
    private boolean running;
    private boolean sweepWanted;
    private boolean closed;

    /** An order that has had sends ready to go since that moment. */
    record Ready(UUID order, String topic, Moment since) {
        Ready(UUID order, String topic) {
            this(order, topic, Moment.now());
        }
    }

    /** A round that is under way. */
    private static final class Round {
        final Moment began = Moment.now();
        Set<String> waitsFor = Set.of();
        boolean leftBehind;

        boolean isStalled() {
            return began.isOlderThan(STALLED);
        }
    }

    /** Takes what passes an order on to the relay with another id. */
    Relay(
            String id,
            RelayTable.Identity identity,
            Publisher publisher,
            Store store,
            Scheduler scheduler,
            BiConsumer<Ready, String> handOver) {
        this.id = id;
        this.identity = identity;
        this.handOver = handOver;
        this.publisher = publisher;
        this.store = store;
        this.scheduler = scheduler;
    }

    Publisher publisher() {
        return publisher;
    }

    RelayTable.Identity identity() {
        return identity;
    }

    /** A factory that is made anew may have other credentials. Returns the publisher that it had. */
    Publisher replace(Publisher newer) {
        Publisher older = publisher;
        publisher = newer;
        return older;
    }

    boolean isRegistered() {
        return registered;
    }

    /** Takes one for each send. */
    synchronized void announce(List<Ready> sends) {
        for (Ready send : sends) {
            if (rounds.stream()
                    .noneMatch(round -> round.isStalled()
                            && (round.waitsFor.contains(send.topic()) || ready.size() > MOST_AHEAD))) {
                ready.put(send.order(), send);
                ahead++;
            }
        }
        start();
    }

    /** Makes a thread wait that is far ahead of a working relay. */
    synchronized void keepPace() {
        waitWhile(() -> ahead > MOST_AHEAD, STALLED);
    }

    synchronized void sweep() {
        sweepWanted = true;
        start();
    }

    private boolean isStalled() {
        return rounds.stream().anyMatch(Round::isStalled);
    }

    private boolean isFree(String topic) {
        return rounds.stream().noneMatch(round -> round.waitsFor.contains(topic));
    }

    private boolean hasFreeOrders() {
        return ready.values().stream().anyMatch(each -> isFree(each.topic()));
    }

    private void start() {
        if (!running && !closed && (sweepWanted || hasFreeOrders())) {
            running = scheduler.tryToRun(this::run);
        }
    }

    /** Waits until this instance's sends are delivered, but not for a broker that is away. */
    synchronized void awaitIdle(Duration patience) {
        waitWhile(() -> running || !rounds.isEmpty(), patience);
    }

    private void waitWhile(BooleanSupplier condition, Duration longest) {
        try {
            for (Moment end = Moment.in(longest); condition.getAsBoolean() && problem() == null && !end.hasCome(); ) {
                wait(50);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void run() {
        for (boolean more = true; more; ) {
            try {
                more = work() && hasWork();
            } catch (RuntimeException | Error e) {
                note(e);
                forget();
                more = hasWork();
            }
        }
    }

    private synchronized boolean hasWork() {
        running = !closed && (hasFreeOrders() || sweepWanted || sweptUpTo >= 0);
        ahead = ready.isEmpty() ? 0 : ahead;
        notifyAll();
        return running;
    }

    /** Returns false once another thread has taken this one's place. */
    private boolean work() {
        if (!registered) {
            Store.retrying(() -> store.transaction(tables -> {
                tables.relays().register(id, identity);
                return true;
            }));
            registered = true;
        }
        if (isUnhurried() || lastFoundAllTaken) {
            LockSupport.parkNanos(lastBegan.plus(BETWEEN_ROUNDS).left().toNanos());
        }
        return relay(take()) && relay(nextOverdue());
    }

    private synchronized boolean isUnhurried() {
        return ahead < OutboxTable.LONGEST_LIST && sweptUpTo < 0 && window == MOST_ROWS;
    }

    private synchronized List<Ready> take() {
        List<Ready> taken = ready.values().stream()
                .filter(each -> isFree(each.topic()))
                .limit(Math.min(window, OutboxTable.LONGEST_LIST))
                .toList();
        taken.forEach(each -> ready.remove(each.order()));
        return taken;
    }

    /** The cursor lasts for one pass, so a row that commits late with a lower id is found by the next. */
    private List<Ready> nextOverdue() {
        synchronized (this) {
            sweptUpTo = sweepWanted ? Math.max(0, sweptUpTo) : sweptUpTo;
            sweepWanted = false;
        }
        if (sweptUpTo < 0) {
            return List.of();
        }
        RelayTable turns = store.tables().relays();
        List<OutboxTable.Overdue> page =
                turns.takeTurn(id, owner, TURN) ? store.tables().outbox().overdue(id, sweptUpTo) : List.of();
        sweptUpTo = page.isEmpty() ? -1 : page.get(page.size() - 1).id();
        if (page.isEmpty()) {
            turns.endTurn(id, owner);
        }
        synchronized (this) {
            Moment longAgo = Moment.in(STALLED.negated());
            return page.stream()
                    .filter(send -> isFree(send.topic()))
                    .map(send -> new Ready(send.order(), send.topic(), longAgo))
                    .toList();
        }
    }

    /** As {@link #work}. */
    private boolean relay(List<Ready> some) {
        if (some.isEmpty()) {
            return true;
        }
        Map<UUID, Ready> orders = new LinkedHashMap<>();
        some.forEach(each -> orders.put(each.order(), each));
        Round round = begin();
        RelayRound sends = new RelayRound(store.tables(), id, publisher, topics -> goOnBeside(round, topics));
        try {
            sends.run(orders.keySet(), window);
            // An old client cannot split a batch that is too large for its topic, so after a failure rows go singly.
            window = sends.failure != null && sends.arrived.isEmpty() ? 1 : Math.min(MOST_ROWS, 4 * window);
            if (sends.failure != null || !sends.arrived.isEmpty()) {
                note(sends.failure);
            }
            sends.handedOver.forEach((order, other) -> handOver.accept(requireNonNull(orders.get(order)), other));
        } catch (RuntimeException | Error e) {
            note(e);
            forget();
        }
        return end(round, sends, orders);
    }

    private synchronized Round begin() {
        Round round = new Round();
        rounds.add(round);
        lastBegan = round.began;
        return round;
    }

    private synchronized void goOnBeside(Round slow, Set<String> topics) {
        slow.waitsFor = topics;
        if (!slow.leftBehind && rounds.size() < MOST_ROUNDS && hasFreeOrders()) {
            slow.leftBehind = true;
            running = false;
        }
        start();
    }

    private synchronized boolean end(Round round, RelayRound sends, Map<UUID, Ready> orders) {
        rounds.remove(round);
        lastFoundAllTaken = sends.taken.size() == orders.size();
        ahead = Math.max(0, ahead - sends.arrived.size());
        sends.unfinished.forEach(order -> ready.put(
                order, new Ready(order, requireNonNull(orders.get(order)).topic())));
        // The round that has such an order may have read it before this instance's send had committed.
        sends.taken.stream()
                .map(order -> requireNonNull(orders.get(order)))
                .filter(each -> !each.since().isOlderThan(STALLED))
                .forEach(each -> ready.putIfAbsent(each.order(), each));
        start();
        return !round.leftBehind;
    }

    private synchronized void forget() {
        ready.clear();
        sweepWanted = false;
        sweptUpTo = -1;
    }

    private void note(@Nullable Throwable failure) {
        if (failure != null
                && failures.begins(Failures.describe(failure))
                && !Thread.currentThread().isInterrupted()) {
            LOG.warn(
                    "Sends of {} are safe in the outbox, but cannot be delivered yet: {}",
                    publisher.name(),
                    Failures.outline(failure));
        } else if (failure == null && failures.ends()) {
            LOG.info("Sends of {} are being delivered again", publisher.name());
        }
    }

    /** Returns why sends are not getting through just now, or null. */
    synchronized @Nullable String problem() {
        return failures.last() == null && isStalled() ? "The broker does not answer" : failures.last();
    }

    synchronized void close() {
        closed = true;
    }
}
