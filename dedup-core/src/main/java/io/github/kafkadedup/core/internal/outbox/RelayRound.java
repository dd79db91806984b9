package io.github.kafkadedup.core.internal.outbox;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.store.OutboxTable.Row;
import io.github.kafkadedup.core.internal.store.RefusalTable.Refusal;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.Publisher.Receipt;
import io.github.kafkadedup.core.spi.RetryPolicy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Delivers the stored sends of some orders.
 *
 * <p>Any number of instances may do so at once, with no lock between them. Whoever sends a row has first sent every
 * earlier row of its order that is still in the table, and a row leaves the table only once the broker has it. So first
 * copies arrive in order, and a race costs only a second copy.
 */
public record RelayRound(Tables tables, Publisher publisher) {
    private static final Logger LOG = LoggerFactory.getLogger(RelayRound.class);
    private static final long MOST_BYTES = 8 << 20;
    private static final RetryPolicy AFTER_REFUSAL = RetryPolicy.waits(Duration.ofSeconds(1), Duration.ofMinutes(1));

    /**
     * How a round went.
     *
     * @param unfinished the orders that may have more rows, the one that has had its turn last
     * @param stuck whether nothing arrived and no send was found to be at fault
     * @param failure why some sends were not confirmed; they stay for a later look at overdue sends
     */
    public record Result(
            List<UUID> unfinished,
            int arrived,
            long bytes,
            boolean stuck,
            @Nullable Throwable failure) {}

    public Result relay(Collection<UUID> orders, int mostRows) {
        Map<UUID, Refusal> refusals =
                tables.refusals().ofOrders(orders).stream().collect(Collectors.toMap(Refusal::order, each -> each));
        Set<UUID> wanted = new LinkedHashSet<>(orders);
        refusals.values().stream().filter(each -> !each.due()).forEach(each -> wanted.remove(each.order()));
        List<Row> read = wanted.isEmpty() ? List.of() : tables.outbox().ofOrders(wanted, mostRows);
        if (read.isEmpty()) {
            return new Result(List.of(), 0, 0, false, null);
        }
        List<Row> rows = withBytes(withinBudget(read));
        boolean cutShort = rows.size() < read.size() || read.size() == mostRows;
        if (cutShort && !rows.isEmpty()) {
            rows.forEach(row -> wanted.remove(row.order()));
            wanted.add(rows.get(rows.size() - 1).order());
        }
        rows.sort(Comparator.comparingLong(Row::id));
        List<Receipt> receipts = publisher.publish(rows.stream()
                .map(row -> new Publisher.Ordered(row.order(), row.message()))
                .toList());
        return record(rows, receipts, refusals, cutShort ? wanted : new HashSet<>());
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
        Map<Long, Row> whole = large.isEmpty()
                ? Map.of()
                : tables.outbox().withBytes(large).stream().collect(Collectors.toMap(Row::id, row -> row));
        return rows.stream()
                .map(row -> whole.getOrDefault(row.id(), row))
                .takeWhile(Row::hasBytes)
                .collect(Collectors.toCollection(ArrayList::new));
    }

    private Result record(List<Row> rows, List<Receipt> receipts, Map<UUID, Refusal> refusals, Set<UUID> unfinished) {
        List<Long> arrived = new ArrayList<>();
        Map<UUID, Integer> firstFailed = new LinkedHashMap<>();
        long bytes = 0;
        for (int i = 0; i < rows.size(); i++) {
            Row row = rows.get(i);
            if (receipts.get(i).kind() == Receipt.Kind.ARRIVED) {
                arrived.add(row.id());
                bytes += row.message().size();
            } else {
                firstFailed.putIfAbsent(row.order(), i);
            }
        }
        tables.outbox().delete(arrived);
        Set<Long> gone = refusals.isEmpty() ? Set.of() : Set.copyOf(arrived);
        List<UUID> mended = refusals.values().stream()
                .filter(each -> gone.contains(each.sendId()))
                .map(Refusal::order)
                .toList();
        tables.refusals().delete(mended);
        Throwable failure = null;
        boolean stuck = arrived.isEmpty();
        for (int i : firstFailed.values()) {
            Row row = rows.get(i);
            Throwable own = receipts.get(i).failure();
            if (own == null) {
                unfinished.add(row.order());
                continue;
            }
            unfinished.remove(row.order());
            if (receipts.get(i).kind() == Receipt.Kind.REFUSED) {
                stuck = false;
                refuse(row, own, mended.contains(row.order()) ? null : refusals.get(row.order()));
            } else {
                failure = own;
            }
        }
        return new Result(List.copyOf(unfinished), arrived.size(), bytes, stuck, failure);
    }

    private void refuse(Row row, Throwable why, @Nullable Refusal earlier) {
        int tries = earlier != null && earlier.sendId() == row.id() ? earlier.tries() + 1 : 1;
        try {
            tables.refusals()
                    .write(
                            new Refusal(row.order(), row.id(), tries, false),
                            Failures.describe(why),
                            AFTER_REFUSAL.waitAfter(tries),
                            earlier != null);
        } catch (LostRace e) {
            LOG.debug("Another instance has had send {} refused too", row.id());
        }
    }
}
