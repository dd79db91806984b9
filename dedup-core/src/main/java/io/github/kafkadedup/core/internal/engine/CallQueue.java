package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.spi.Work;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Lets one call for each key wait in the database, and its copies here. A copy of work that runs elsewhere waits for
 * that transaction's claim, so without Redis a client's retries would take every connection of the pool.
 */
final class CallQueue {
    private static final long LONGEST_WAIT = Duration.ofSeconds(2).toNanos();

    private final Map<UUID, CountDownLatch> inside = new ConcurrentHashMap<>();

    /** For TRANSACTIONAL work. The turn ends once the call has its claim. */
    Outcome<Object> inTurn(UUID key, Work work, Function<Work, Outcome<Object>> delivery) {
        CountDownLatch own = new CountDownLatch(1);
        Runnable endTurn = () -> {
            inside.remove(key, own);
            own.countDown();
        };
        long end = System.nanoTime() + LONGEST_WAIT;
        try {
            for (CountDownLatch other; (other = inside.putIfAbsent(key, own)) != null; ) {
                if (!other.await(end - System.nanoTime(), TimeUnit.NANOSECONDS)) {
                    return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
                }
            }
            return delivery.apply(startingWith(endTurn, work));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return new Outcome.Deferred<>(Outcome.Obstacle.STOPPING);
        } finally {
            endTurn.run();
        }
    }

    private static Work startingWith(Runnable first, Work work) {
        return new Work() {
            @Override
            public @Nullable Object run(List<Integer> indexes) throws Throwable {
                first.run();
                return work.run(indexes);
            }

            @Override
            public @Nullable Type resultType() {
                return work.resultType();
            }

            // A doubt may be left from when the scope was EXTERNAL.
            @Override
            public boolean hasReconciler() {
                return work.hasReconciler();
            }

            @Override
            public @Nullable Verdict reconcile(int index) throws Throwable {
                return work.reconcile(index);
            }
        };
    }
}
