package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.local.ScopeStats;
import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.store.ScopeTable;
import io.github.kafkadedup.core.spi.Operation;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Committed results in Redis, so that a burst of retries need not reach the database. */
public final class ResultCache {
    private static final Duration LONGEST = Duration.ofMinutes(5);
    private static final int LARGEST = 64 * 1024;

    private final Results results;
    private final ScopeStats stats;
    private final RedisClient redis;
    private final String prefix;
    private final Duration ttl;

    public ResultCache(String scope, ScopeTable scopes, RedisClient redis, Results results, ScopeStats stats) {
        this.redis = redis;
        this.results = results;
        this.stats = stats;
        this.prefix = "dedup:result:" + scopes.cacheId(scope);
        this.ttl = scopes.find(scope)
                .map(ScopeInfo::retention)
                .filter(retention -> retention.compareTo(LONGEST) < 0)
                .orElse(LONGEST);
    }

    /** Answers from the cache, or else from the inbox, and caches the result of work that has just committed. */
    Outcome<Object> deliver(Operation operation, @Nullable Type resultType, Supplier<Outcome<Object>> inbox) {
        Outcome<Object> cached = recall(operation, resultType);
        if (cached != null) {
            return cached;
        }
        Outcome<Object> outcome = inbox.get();

        byte[] json = outcome instanceof Outcome.Ran ? results.write(outcome.result(), resultType) : null;
        if (json != null && json.length <= LARGEST) {
            redis.remember(key(operation), json, ttl);
        }
        return outcome;
    }

    private @Nullable Outcome<Object> recall(Operation operation, @Nullable Type resultType) {
        try {
            Object result = results.read(redis.recall(key(operation)), resultType, false);
            if (result == null) {
                return null;
            }
            Outcome<Object> duplicate = new Outcome.Duplicate<>(result, false);
            stats.delivered(List.of(operation), List.of(duplicate), Duration.ZERO);
            return duplicate;
        } catch (Results.Unreadable notOurs) {
            return null;
        }
    }

    /** Other content under the same key finds nothing here, and the database then says why. */
    private String key(Operation operation) {
        return prefix + ":" + operation.hash() + ":" + operation.fingerprint().digest() + ":"
                + operation.fingerprint().type();
    }
}
