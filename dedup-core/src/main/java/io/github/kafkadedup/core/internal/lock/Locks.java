package io.github.kafkadedup.core.internal.lock;

import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.spi.SharedLock;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The advisory lock as the engine uses it: perhaps absent, and with the settings for an outage applied. */
public record Locks(@Nullable RedisClient redis, Duration ttl, boolean deferOnOutage) implements SharedLock {
    private static final String INSTANCE = UUID.randomUUID() + ":";
    private static final AtomicLong OWNERS = new AtomicLong();

    public static String newOwner() {
        return INSTANCE + OWNERS.incrementAndGet();
    }

    public boolean isAvailable() {
        return redis != null && !redis.isUnavailable();
    }

    /** Asks for the locks now. The supplier waits, and says what keeps the owner from each key that it did not get. */
    public Supplier<Map<UUID, Obstacle>> acquire(String scope, List<UUID> keys, String owner) {
        if (redis == null || keys.isEmpty()) {
            return Map::of;
        }
        Supplier<Set<UUID>> taken = redis.startAcquiring(scope, keys, owner, ttl);
        return () -> {
            Map<UUID, Obstacle> refused = new HashMap<>();
            try {
                taken.get().forEach(key -> refused.put(key, Obstacle.BUSY));
            } catch (RedisClient.Away away) {
                if (deferOnOutage) {
                    keys.forEach(key -> refused.put(key, Obstacle.LOCK_AWAY));
                }
            }
            return refused;
        };
    }

    @Override
    public @Nullable Obstacle tryLock(String scope, UUID key, Duration time) {
        return new Locks(redis, time, deferOnOutage)
                .acquire(scope, List.of(key), newOwner())
                .get()
                .get(key);
    }

    public void release(String scope, List<UUID> keys, String owner) {
        if (redis != null && !keys.isEmpty()) {
            redis.release(scope, keys, owner);
        }
    }

    /** Returns at once. */
    public void releaseDone(String scope, List<UUID> keys) {
        if (redis != null && !keys.isEmpty()) {
            redis.doneLocks.add(scope, keys);
        }
    }
}
