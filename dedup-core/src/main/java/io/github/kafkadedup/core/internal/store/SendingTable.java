package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.UUID;

/** The statements on the leases by which one relay at a time delivers the sends of an order. */
public record SendingTable(Session session) {
    /** Takes those of the orders that nobody has, and returns them. */
    public Set<UUID> take(Collection<UUID> orders, long owner, Duration lease) {
        // Everybody writes in key order, which averts most deadlocks.
        List<UUID> sorted = orders.stream().sorted().toList();
        if (insert(sorted, owner, lease) == sorted.size()) {
            return Set.copyOf(sorted);
        }
        if (deleteExpired(sorted) > 0) {
            insert(sorted, owner, lease);
        }
        String sql = "SELECT order_hash FROM dedup_sending WHERE order_hash IN (?) AND owner = ?";
        return Set.copyOf(session.hashes(sql, sorted, owner));
    }

    private int insert(List<UUID> orders, long owner, Duration lease) {

        try {
            return session.insertRows(
                    session.dialect()
                            .skippingExisting("INSERT INTO dedup_sending (owner, lease_ms, order_hash) {rows}"),
                    "?, {now} + ?, ?",
                    orders.stream().map(order -> new Object[] {owner, lease.toMillis(), order}));
        } catch (LostRace taken) {
            return 0;
        }
    }

    private int deleteExpired(List<UUID> orders) {
        return session.deleteByKey("dedup_sending", "order_hash", orders, " AND lease_ms <= {now}");
    }

    /** Tells whether all of them were still the owner's. */
    public boolean keepFor(List<UUID> orders, long owner, Duration lease) {
        return orders.size()
                == session.updateByKey(
                        "dedup_sending",
                        "order_hash",
                        orders,
                        "lease_ms = {now} + ?",
                        " AND owner = ?",
                        lease.toMillis(),
                        owner);
    }

    public int release(List<UUID> orders, long owner) {
        return session.deleteByKey("dedup_sending", "order_hash", orders, " AND owner = ?", owner);
    }

    /** Deletes the leases that a crash has left of orders with no more sends. */
    public void deleteLeftOvers() {
        deleteExpired(session.hashes("SELECT order_hash FROM dedup_sending WHERE lease_ms <= {now} LIMIT 10000"));
    }
}
