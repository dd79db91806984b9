package io.github.kafkadedup.core;

import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;

/** Committed results in Redis, so that a burst of retries need not reach the database. For adapters. */
public final class ResultCache {
    private static final Duration LONGEST = Duration.ofMinutes(5);
    private static final int LARGEST = 64 * 1024;

    private final ScopeContext scope;
    private final @Nullable RedisLock redis;
    private final String prefix;
    private final Duration ttl;

    ResultCache(ScopeContext scope) {
        this.scope = scope;
        this.redis = scope.locks().redis();
        this.prefix = "dedup:result:"
                + scope.database().run(session -> session.scopes().cacheId(scope.name()));
        this.ttl = scope.database()
                .run(session -> session.scopes().find(scope.name()))
                .map(ScopeInfo::retention)
                .filter(retention -> retention.compareTo(LONGEST) < 0)
                .orElse(LONGEST);
    }

    /** Returns the duplicate's outcome, or null where the database has to answer. */
    public @Nullable Outcome<Object> recall(Operation operation, Type resultType) {
        try {
            Object result = redis == null ? null : Json.read(redis.recall(key(operation)), resultType);
            if (result == null) {
                return null;
            }
            Outcome<Object> duplicate = new Outcome.Duplicate<>(result, false);
            scope.stats().delivered(List.of(operation), List.of(duplicate), 0);
            return duplicate;
        } catch (JacksonException notOurs) {
            return null;
        }
    }

    /** Caches the result of work that has just committed. */
    public void remember(Operation operation, Outcome<Object> outcome) {
        byte[] json = redis != null && outcome instanceof Outcome.Ran ? Json.write(outcome.result()) : null;
        if (redis != null && json != null && json.length <= LARGEST) {
            redis.remember(key(operation), json, ttl);
        }
    }

    /** Other content under the same key finds nothing here, and the database then says why. */
    private String key(Operation operation) {
        return prefix + ":" + operation.hash() + ":" + operation.fingerprint().digest();
    }
}
