package io.github.kafkadedup.core;

import io.github.kafkadedup.core.internal.lock.RedisClient;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** Puts a short, advisory lock in Redis in front of the claim. Give it to {@link Deduplicator.Builder#lock}. */
public final class RedisLock implements AutoCloseable {
    final RedisClient client;

    /** Uses the factory's connections, and never closes it. Whatever happens to Redis, nothing is repeated or lost. */
    public RedisLock(RedisConnectionFactory connections, DedupSettings.Lock settings) {
        client = new RedisClient(connections, settings);
    }

    @Override
    public void close() {
        client.close();
    }
}
