package io.github.kafkadedup.core.internal.tenants;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One scope's way into one database, and how quick that is. */
public final class Route {
    private static final Duration NEVER_SLOW = Duration.ofMillis(15);
    private static final Duration COMPARABLE_FOR = Duration.ofSeconds(10);
    private static final int TIMES_SLOWER = 5;

    final @Nullable String database;
    final ScopeEngine engine;
    final Attention attention;

    /** How many lanes are running its postponed records. */
    final AtomicInteger lanes = new AtomicInteger();

    private final int connections;
    private final AtomicInteger inside = new AtomicInteger();
    private final Map<String, Object> topics = new ConcurrentHashMap<>();
    private volatile long nanosOfARun;
    private volatile Moment lastRun = Moment.now();

    public Route(Database database, ScopeEngine engine, Attention attention) {
        this.database = database.name();
        this.connections = database.pool().share();
        this.engine = engine;
        this.attention = attention;
    }

    /** Runs a delivery of so many operations, unless the database is known to be away. */
    List<Outcome<Object>> deliver(int operations, Supplier<List<Outcome<Object>>> delivery) {
        attention.noteUse();
        if (attention.isAway()) {
            return Collections.nCopies(operations, new Outcome.Deferred<>(Outcome.Obstacle.DATABASE_AWAY));
        }
        Moment start = Moment.now();
        // Where more run than there are connections, most of their time is the wait for each other.
        int turns = Math.max(1, inside.incrementAndGet() / connections);
        try {
            List<Outcome<Object>> outcomes = delivery.get();
            long ran = outcomes.stream().filter(Outcome.Ran.class::isInstance).count();
            if (outcomes.stream().anyMatch(ScopeEngine::showsLostConnection)) {
                attention.noteAway("A delivery has lost its connection");
            } else if (ran > 0) {
                noteRun(start.age().toNanos() / ran / turns);
            }
            return outcomes;
        } finally {
            inside.decrementAndGet();
        }
    }

    /** One long run, as in a pause of the process, moves the average only a little. */
    private void noteRun(long nanos) {
        long before = nanosOfARun;
        nanosOfARun = before + (Math.min(nanos, 2 * Math.max(before, NEVER_SLOW.toNanos())) - before) / 8;
        lastRun = Moment.now();
    }

    /** Tells whether its records would take most of the time of those that share their partitions. */
    boolean isSlowAmong(Collection<Route> all) {
        long own = nanosOfARun;
        return own > NEVER_SLOW.toNanos()
                && all.stream()
                        .anyMatch(other -> other.nanosOfARun > 0
                                && other.nanosOfARun * TIMES_SLOWER < own
                                && !other.lastRun.isOlderThan(COMPARABLE_FOR));
    }

    /** Has the topic's id stored, unless that was done since the source last asked for it with this token. */
    void noteTopic(Position position, Object token) {
        if (!attention.isAway() && !token.equals(topics.put(position.topic(), token))) {
            engine.noteTopic(position);
        }
    }
}
