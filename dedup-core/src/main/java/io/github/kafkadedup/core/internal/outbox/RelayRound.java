package io.github.kafkadedup.core.internal.outbox;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.store.OutboxTable.Row;
import io.github.kafkadedup.core.internal.store.RefusalTable.Refusal;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.Publisher.Receipt;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Delivers the stored sends of some orders.
 *
 * <p>Any number of instances may do so at once. Each reads an order's rows only under its {@link OrderLease}, sends them oldest
 * first, and deletes a row only once the broker has it. So first copies arrive in order even where a lease is lost.
 */
public final class RelayRound {
    private static final Logger LOG = LoggerFactory.getLogger(RelayRound.class);
    private static final long MOST_BYTES = 8 << 20;
    private static final Duration SLOW = Duration.ofMillis(200);
    private static final RetryPolicy AFTER_REFUSAL = RetryPolicy.waits(Duration.ofSeconds(1), Duration.ofMinutes(1));

    /** The orders that may have more rows. The one that has had its turn comes last. */
    final Set<UUID> unfinished = new LinkedHashSet<>();

    /** The orders that another round has. */
    final Set<UUID> taken = new HashSet<>();

    /** The orders whose next row is another relay's, and that relay. */
    final Map<UUID, String> handedOver = new HashMap<>();

    final List<Row> arrived = new ArrayList<>();

    /** Why some sends were not confirmed. They stay for a later look at overdue sends. */
    @Nullable
    Throwable failure;

    private final Tables tables;
    private final String relay;
    private final Publisher publisher;
    private final Map<UUID, Refusal> refusals = new HashMap<>();

    private final Consumer<Set<String>> whileSlow;
    private final Set<Long> deleted = new HashSet<>();
    private final Set<UUID> unconfirmed = new HashSet<>();
    private Moment lastReport = Moment.now();

    /** Takes what hears, again and again, of the topics that keep the round waiting. */
    public RelayRound(Tables tables, String relay, Publisher publisher, Consumer<Set<String>> whileSlow) {
        this.whileSlow = whileSlow;
        this.tables = tables;
        this.relay = relay;
        this.publisher = publisher;
    }

    public void run(Collection<UUID> wanted, int mostRows) {
        OrderLease lease = new OrderLease(tables, wanted);
        try {
            wanted.stream().filter(order -> !lease.has(order)).forEach(taken::add);
            List<UUID> orders = wanted.stream().filter(lease::has).toList();
            if (!orders.isEmpty()) {
                tables.refusals().ofOrders(orders).forEach(refusal -> refusals.put(refusal.order(), refusal));
                List<Row> rows = read(orders, mostRows);
                Map<Long, Receipt> receipts = new HashMap<>();
                publish(rows, receipts, lease);
                publish(inFrontOfRefused(rows, receipts), receipts, lease);
                record(rows, receipts);
            }
        } finally {
            lease.end(unconfirmed);
        }
    }

    /** Returns, oldest first, some of the rows at the front of each order. */
    private List<Row> read(Collection<UUID> orders, int mostRows) {
        Set<UUID> wanted = new LinkedHashSet<>(orders);
        refusals.values().stream().filter(each -> !each.due()).forEach(each -> wanted.remove(each.order()));
        List<Row> read = wanted.isEmpty() ? List.of() : tables.outbox().ofOrders(wanted, mostRows);
        List<Row> rows = withBytes(withinBudget(read));
        if (rows.size() < read.size() || read.size() == mostRows) {
            unfinished.addAll(wanted);
            rows.forEach(row -> unfinished.remove(row.order()));
            rows.stream().reduce((earlier, later) -> later).ifPresent(last -> unfinished.add(last.order()));
        }
        List<Row> own = new ArrayList<>(rows.size());
        for (Row row : rows) {
            if (!row.relay().equals(relay)) {
                handedOver.putIfAbsent(row.order(), row.relay());
                unfinished.remove(row.order());
            } else if (!handedOver.containsKey(row.order())) {
                own.add(row);
            }
        }
        own.sort(Comparator.comparingLong(Row::id));
        return own;
    }

    private static List<Row> withinBudget(List<Row> rows) {
        long bytes = 0;
        int count = 0;
        while (count < rows.size() && bytes < MOST_BYTES) {
            bytes += rows.get(count++).message().size();
        }
        return rows.subList(0, count);
    }

    /** Ends in front of a row that has gone since it was read. */
    private List<Row> withBytes(List<Row> rows) {
        List<Long> large =
                rows.stream().filter(row -> !row.hasBytes()).map(Row::id).toList();
        if (large.isEmpty()) {
            return rows;
        }
        Map<Long, Row> whole = tables.outbox().withBytes(large).stream().collect(Collectors.toMap(Row::id, row -> row));
        return rows.stream()
                .map(row -> whole.getOrDefault(row.id(), row))
                .takeWhile(Row::hasBytes)
                .toList();
    }

    private void publish(List<Row> rows, Map<Long, Receipt> receipts, OrderLease lease) {
        List<Receipt> answers = rows.isEmpty()
                ? List.of()
                : publisher.publish(
                        rows.stream()
                                .map(row -> new Publisher.Ordered(row.order(), row.message()))
                                .toList(),
                        hasArrived -> goesOn(rows, receipts.isEmpty() ? hasArrived : null, lease));
        for (int i = 0; i < answers.size(); i++) {
            receipts.put(rows.get(i).id(), answers.get(i));
        }
    }

    /** While one topic keeps the round waiting, the orders that are through become free for their next sends. */
    private boolean goesOn(List<Row> rows, @Nullable IntPredicate hasArrived, OrderLease lease) {
        if (hasArrived != null && lastReport.isOlderThan(SLOW)) {
            List<Row> through = new ArrayList<>();
            List<Row> waiting = new ArrayList<>();
            for (int i = 0; i < rows.size(); i++) {
                if (!hasArrived.test(i)) {
                    waiting.add(rows.get(i));
                } else if (!deleted.contains(rows.get(i).id())) {
                    through.add(rows.get(i));
                }
            }
            Store.retrying(() -> tables.outbox().deleteDelivered(through));
            through.forEach(row -> deleted.add(row.id()));
            lease.releaseAllBut(waiting.stream().map(Row::order).collect(Collectors.toSet()));
            whileSlow.accept(waiting.stream().map(row -> row.message().topic()).collect(Collectors.toSet()));
            lastReport = Moment.now();
        }
        return lease.stands();
    }

    /** An invalid record fails its whole batch. Those in front of it must go without it, or it would never be first. */
    private static List<Row> inFrontOfRefused(List<Row> rows, Map<Long, Receipt> receipts) {
        Map<UUID, Long> firstRefused = new HashMap<>();
        rows.stream()
                .filter(row -> requireNonNull(receipts.get(row.id())).kind() == Receipt.Kind.REFUSED)
                .forEach(row -> firstRefused.putIfAbsent(row.order(), row.id()));
        return firstRefused.isEmpty()
                ? List.of()
                : rows.stream()
                        .filter(row -> row.id() < firstRefused.getOrDefault(row.order(), 0L)
                                && !Receipt.ARRIVED.equals(receipts.get(row.id())))
                        .toList();
    }

    private void record(List<Row> rows, Map<Long, Receipt> receipts) {
        Map<UUID, Row> firstFailed = new LinkedHashMap<>();
        List<UUID> mended = new ArrayList<>();
        for (Row row : rows) {
            Refusal earlier = refusals.get(row.order());
            if (!Receipt.ARRIVED.equals(receipts.get(row.id()))) {
                firstFailed.putIfAbsent(row.order(), row);
                continue;
            }
            arrived.add(row);
            if (earlier != null && earlier.sendId() == row.id()) {
                mended.add(requireNonNull(refusals.remove(row.order())).order());
            }
        }
        Store.retrying(() -> tables.outbox()
                .deleteDelivered(arrived.stream()
                        .filter(row -> !deleted.contains(row.id()))
                        .toList()));
        tables.refusals().delete(mended);
        firstFailed.values().forEach(row -> stopAt(row, requireNonNull(receipts.get(row.id()))));
    }

    private void stopAt(Row row, Receipt receipt) {
        handedOver.remove(row.order());
        Throwable why = receipt.failure();
        if (why == null) {
            unfinished.add(row.order());
            return;
        }
        unfinished.remove(row.order());
        if (receipt.kind() == Receipt.Kind.REFUSED) {
            refuse(row, why);
        } else {
            failure = why;
            unconfirmed.add(row.order());
        }
    }

    private void refuse(Row row, Throwable why) {
        Refusal earlier = refusals.get(row.order());
        int tries = earlier != null && earlier.sendId() == row.id() ? earlier.tries() + 1 : 1;
        try {
            tables.refusals()
                    .write(
                            new Refusal(row.order(), row.id(), tries, false),
                            Failures.describe(why),
                            AFTER_REFUSAL.waitAfter(tries));
        } catch (LostRace e) {
            LOG.debug("Another instance has had send {} refused too", row.id());
        }
    }
}
