package io.github.kafkadedup.core.internal.lock;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;

/** Collects the locks of keys that are done, so that many go in one round trip. Nobody needs them, whoever owns them. */
public final class DoneLocks {
    /** Else a rival could read that a key has no row, and get its lock just after it was run and unlocked. */
    public static final Duration KEPT = Duration.ofMillis(500);

    private static final long COLLECTING = Duration.ofMillis(100).toNanos();

    private final BiConsumer<String, List<UUID>> delete;
    private final Map<String, Batch> collecting = new HashMap<>();

    private record Batch(long since, List<UUID> keys) {}

    DoneLocks(BiConsumer<String, List<UUID>> delete) {
        this.delete = delete;
    }

    synchronized void add(String scope, List<UUID> keys) {
        Batch batch = collecting.get(scope);
        if (batch == null || System.nanoTime() - batch.since > COLLECTING) {
            Batch next = new Batch(System.nanoTime(), new ArrayList<>());
            collecting.put(scope, next);
            CompletableFuture.delayedExecutor(KEPT.toNanos() + COLLECTING, TimeUnit.NANOSECONDS, Runnable::run)
                    .execute(() -> delete.accept(scope, take(next)));
            batch = next;
        }
        batch.keys.addAll(keys);
    }

    private synchronized List<UUID> take(Batch batch) {
        collecting.values().removeIf(each -> each.since == batch.since);
        return List.copyOf(batch.keys);
    }
}
