package io.github.kafkadedup.core.internal.lock;

import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.spi.SharedLock;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** The advisory lock as the engine uses it: perhaps absent, and with the settings for an outage applied. */
public record Locks(@Nullable RedisClient redis, Duration ttl, boolean deferOnOutage) implements SharedLock {
    /** Else a rival could read that a key has no row, and get its lock just after it was run and unlocked. */
    private static final Duration KEPT_WHEN_DONE = Duration.ofMillis(500);

    /**
     * Returns the first part of a scope's locks. The braces put them into one slot, as a script needs on Redis Cluster.
     *
     * @param inbox tells the scope from one of the same name in another database
     */
    public static String space(String scope, long inbox) {
        return "{" + scope + "}:" + Long.toHexString(inbox);
    }

    public static UUID newOwner() {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        return new UUID(random.nextLong(), random.nextLong());
    }

    /** Returns what keeps the owner from each key that it did not get. */
    private Map<UUID, Obstacle> acquire(String space, List<UUID> keys, String owner) {
        Map<UUID, Obstacle> refused = new HashMap<>();
        try {
            if (redis != null && !keys.isEmpty()) {
                redis.acquire(space, keys, owner, ttl).forEach(key -> refused.put(key, Obstacle.BUSY));
            }
        } catch (RedisClient.Away away) {
            if (deferOnOutage) {
                keys.forEach(key -> refused.put(key, Obstacle.LOCK_AWAY));
            }
        }
        return refused;
    }

    @Override
    public @Nullable Obstacle tryLock(String scope, UUID key, Duration time) {
        return new Locks(redis, time, deferOnOutage)
                .acquire("{" + scope + "}", List.of(key), newOwner().toString())
                .get(key);
    }

    /** The locks that one owner has asked for at once. Closing it gives them back. */
    public final class Held implements AutoCloseable {
        private final String space;
        private final String owner;
        private final List<UUID> keys;
        private final Map<UUID, Obstacle> refused;
        private final Set<UUID> done = ConcurrentHashMap.newKeySet();

        public Held(String space, List<UUID> keys, String owner) {
            this.space = space;
            this.keys = keys;
            this.owner = owner;
            this.refused = acquire(space, keys, owner);
        }

        /** Returns what has kept the owner from the key, or null. */
        public @Nullable Obstacle refusal(UUID key) {
            return refused.get(key);
        }

        public void noteDone(UUID key) {
            done.add(key);
        }

        /** Nobody needs the lock of a key that is done, so only the release of the others is waited for. */
        @Override
        public void close() {
            List<UUID> others = keys.stream().filter(key -> !done.contains(key)).toList();
            if (redis != null && !others.isEmpty()) {
                redis.release(space, others, owner);
            }
            if (redis != null && !done.isEmpty()) {
                redis.shorten(space, List.copyOf(done), owner, KEPT_WHEN_DONE);
            }
        }
    }
}
