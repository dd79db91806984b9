package io.github.kafkadedup.core;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The advisory lock as the engine uses it: perhaps absent, and with the settings for an outage applied. */
record Locks(@Nullable RedisLock redis, Duration ttl, boolean deferOnOutage) {
    private static final String INSTANCE = UUID.randomUUID() + ":";
    private static final AtomicLong OWNERS = new AtomicLong();

    static String newOwner() {
        return INSTANCE + OWNERS.incrementAndGet();
    }

    /** Returns what keeps the owner from each key that it did not get. */
    Map<UUID, Outcome.Obstacle> acquire(String scope, List<UUID> keys, String owner) {
        Map<UUID, Outcome.Obstacle> refused = new HashMap<>();
        if (redis != null && !keys.isEmpty()) {
            try {
                redis.acquire(scope, keys, owner, ttl).forEach(key -> refused.put(key, Outcome.Obstacle.BUSY));
            } catch (RedisLock.Away away) {
                if (deferOnOutage) {
                    keys.forEach(key -> refused.put(key, Outcome.Obstacle.LOCK_AWAY));
                }
            }
        }
        return refused;
    }

    void release(String scope, List<UUID> keys, String owner) {
        if (redis != null && !keys.isEmpty()) {
            redis.release(scope, keys, owner);
        }
    }

    String describe() {
        return redis == null ? "none" : "redis";
    }
}
