package io.github.kafkadedup.core.internal.outbox;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.store.SendingTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;

/**
 * One round's right to deliver the sends of some orders. Without it, one relay could read send 1, another then deliver 1 and 2,
 * and the first deliver 1 again, which a compacted topic would keep.
 */
final class OrderLease {
    static final Duration LENGTH = Duration.ofSeconds(10);
    private static final Duration RENEWED_AFTER = Duration.ofSeconds(1);
    /** What has left this process gets this long to land, before another relay may send what is behind it. */
    private static final Duration TO_LAND = Duration.ofSeconds(2);

    private final SendingTable table;
    private final long owner = ThreadLocalRandom.current().nextLong();
    private final Set<UUID> orders;
    private Moment writtenAt = Moment.now();
    private boolean lost;

    OrderLease(Tables tables, Collection<UUID> wanted) {
        table = tables.waitingAtMost(2).sending();
        orders = new HashSet<>(Store.retrying(() -> table.take(wanted, owner, LENGTH)));
    }

    boolean has(UUID order) {
        return orders.contains(order);
    }

    /** Renews it when that is due, and tells whether it will last until a send has landed. */
    boolean stands() {
        if (!lost && writtenAt.isOlderThan(RENEWED_AFTER)) {
            Moment now = Moment.now();
            try {
                lost = !table.keepFor(List.copyOf(orders), owner, LENGTH);
                writtenAt = now;
            } catch (InboxException e) {
                lost = writtenAt.isOlderThan(LENGTH.minus(TO_LAND));
            }
        }
        return !lost;
    }

    void releaseAllBut(Set<UUID> kept) {
        List<UUID> done = orders.stream().filter(order -> !kept.contains(order)).toList();
        Store.retrying(() -> table.release(done, owner));
        orders.retainAll(kept);
    }

    /** Takes the orders of which a send may still be on its way. */
    void end(Set<UUID> unconfirmed) {
        releaseAllBut(unconfirmed);
        table.keepFor(List.copyOf(orders), owner, TO_LAND);
    }
}
