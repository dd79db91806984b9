package io.github.kafkadedup.core.internal.tenants;

import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.loss.TenantStamps;
import io.github.kafkadedup.core.internal.store.PostponedTable;
import io.github.kafkadedup.core.internal.store.PostponedTable.Queue;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * Takes the first records of a queue from the main database, and deletes those that are settled in their tenant's. Its lease only
 * spares instances each other's work: two at one queue would each go in its order, and the claims would decide.
 */
public final class PostponedPages {
    private static final int MOST_RECORDS = 200;
    private static final Duration LEASE = Duration.ofSeconds(10);
    private static final Duration AFTER_AN_OBSTACLE = Duration.ofMillis(500);

    private final ScopeSettings scope;
    private final Store main;
    private final LossWatch mainLosses;
    private final TenantStamps stamps;
    private final Outages outages;
    private final long owner = ThreadLocalRandom.current().nextLong();
    private final Map<Queue, Moment> resting = new ConcurrentHashMap<>();

    public PostponedPages(ScopeSettings scope, Store main, LossWatch mainLosses, TenantStamps stamps, Outages outages) {
        this.scope = scope;
        this.main = main;
        this.mainLosses = mainLosses;
        this.stamps = stamps;
        this.outages = outages;
    }

    Store main() {
        return main;
    }

    boolean isResting(Queue queue) {
        resting.values().removeIf(Moment::hasCome);
        return resting.containsKey(queue);
    }

    /** Returns null if it has none that may run now. */
    @Nullable
    PostponedPage take(Queue queue, Route route, boolean isFirst) {
        // Until this page has gone through, so that an obstacle is not met again with each record that comes.
        resting.put(queue, Moment.in(AFTER_AN_OBSTACLE));
        LossWatch losses = route.engine.losses();
        long setbacks = losses.setbacks() + mainLosses.setbacks();
        if (!isWhole(losses)
                || !isWhole(mainLosses)
                || main.tables()
                        .sending()
                        .take(List.of(queue.hash()), owner, LEASE)
                        .isEmpty()) {
            return null;
        }
        List<PostponedTable.Row> rows = main.tables().postponed().front(scope.name(), queue, MOST_RECORDS);
        if (rows.isEmpty()) {
            release(queue, true);
            return null;
        }
        return new PostponedPage(
                scope, route, outages, rows, isFirst, () -> losses.setbacks() + mainLosses.setbacks() == setbacks);
    }

    /** What a database has lost is read again, and goes in front of these. */
    private static boolean isWhole(LossWatch losses) {
        losses.requireRecentCheck();
        return !losses.rules().isRereading();
    }

    /** Tells whether the queue may go on at once. Kafka has no offset to commit for these, so their stamp goes with their deletion. */
    boolean end(PostponedPage page, Queue queue, Route route) {
        page.close();
        LossWatch losses = route.engine.losses();
        List<UUID> settled = page.settled();
        if (!settled.isEmpty() && isWhole(losses) && page.isOfSameEpoch()) {
            stamps.keep(
                    route.database == null
                            ? List.of()
                            : List.of(losses.ownStamp().cut()),
                    tables -> tables.postponed().delete(scope.name(), settled, page.lastStored()));
        }
        release(queue, !page.hasMetAnObstacle());
        return !page.hasMetAnObstacle();
    }

    private void release(Queue queue, boolean wentWell) {
        main.tables().sending().release(List.of(queue.hash()), owner);
        if (wentWell) {
            resting.remove(queue);
        }
    }
}
