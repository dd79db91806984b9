package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Operation;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What one scope has seen in this instance, for meters, health, and log lines that must not repeat. */
public final class ScopeStats {
    public static final List<Class<?>> OUTCOMES = List.of(Outcome.class.getPermittedSubclasses());

    private static final Logger LOG = LoggerFactory.getLogger(ScopeStats.class);
    // A record that has not come back for this long has gone to another consumer.
    private static final long DEFERRAL_FORGOTTEN = Duration.ofSeconds(60).toNanos();

    private final String scope;
    // By the class of an outcome, or by a key's source.
    private final Map<Object, LongAdder> counts = Stream.concat(OUTCOMES.stream(), Stream.of(KeySource.values()))
            .collect(Collectors.toUnmodifiableMap(what -> what, what -> new LongAdder()));
    private final Set<KeySource> seenSources = ConcurrentHashMap.newKeySet();
    private final LongAdder nanos = new LongAdder();
    private final Map<String, Deferral> deferrals = new ConcurrentHashMap<>();
    private final AtomicBoolean databaseAway = new AtomicBoolean();
    private final AtomicReference<@Nullable String> relayProblem = new AtomicReference<>();

    private final AtomicLong lateCases = new AtomicLong();

    private volatile boolean expectsNewKeys;

    private record Deferral(long first, long last) {}

    public ScopeStats(String scope) {
        this.scope = scope;
    }

    void delivered(List<Operation> operations, List<Outcome<Object>> results, long elapsed) {
        nanos.add(elapsed);
        for (int i = 0; i < results.size(); i++) {
            Outcome<Object> outcome = results.get(i);
            if (!(outcome instanceof Outcome.Deferred<Object> later && later.obstacle() == Outcome.Obstacle.BEHIND)) {
                count(operations.get(i), outcome);
            }
        }
    }

    private void count(Operation operation, Outcome<Object> outcome) {
        counter(outcome.getClass()).increment();
        String position = operation.isReplay() ? null : operation.position();
        if (outcome instanceof Outcome.Deferred) {
            if (position != null) {
                long now = System.nanoTime();
                deferrals.values().removeIf(deferral -> now - deferral.last() > DEFERRAL_FORGOTTEN);
                deferrals.merge(position, new Deferral(now, now), (old, fresh) -> new Deferral(old.first(), now));
            }
            return;
        }
        if (position != null && !deferrals.isEmpty()) {
            deferrals.remove(position);
        }
        if (databaseAway.get() && databaseAway.getAndSet(false)) {
            LOG.info("Scope {}: the database answers again", scope);
        }
        // A replayed CONFLICT is keyed by its position, which says nothing about what producers send.
        if (operation.isReplay()) {
            return;
        }
        KeySource source = operation.key().source();
        counter(source).increment();
        if (source != KeySource.NONE && !seenSources.contains(source) && seenSources.add(source)) {
            LOG.info(
                    "Scope {} takes keys from: {}",
                    scope,
                    source == KeySource.POSITION
                            ? "the position, for want of a message id. That catches redeliveries, but not re-sends"
                            : "the " + source.name().toLowerCase(Locale.ROOT).replace('_', ' '));
        }
    }

    void databaseAway(Throwable trouble) {
        if (!databaseAway.getAndSet(true)) {
            LOG.warn(
                    "Scope {}: deliveries are deferred until the database answers: {}",
                    scope,
                    Failures.outline(trouble));
        }
    }

    /** Notes how the relay's last round went, and tells whether that is news. */
    public boolean relayProblem(@Nullable String problem) {
        return (relayProblem.getAndSet(problem) == null) != (problem == null);
    }

    public @Nullable String relayProblem() {
        return relayProblem.get();
    }

    /** Counts the records that are parked after their delivery, by an error handler. */
    void noteLateCase() {
        lateCases.incrementAndGet();
    }

    boolean expectsNewKeys() {
        return expectsNewKeys;
    }

    void expectNewKeys(boolean expects) {
        expectsNewKeys = expects;
    }

    long lateCases() {
        return lateCases.get();
    }

    public LongAdder counter(Object outcomeOrKeySource) {
        return requireNonNull(counts.get(outcomeOrKeySource));
    }

    public long deliveries() {
        return OUTCOMES.stream().mapToLong(outcome -> counter(outcome).sum()).sum();
    }

    public long nanos() {
        return nanos.sum();
    }

    public Duration longestDeferral() {
        long now = System.nanoTime();
        return Duration.ofNanos(deferrals.values().stream()
                .filter(deferral -> now - deferral.last() < DEFERRAL_FORGOTTEN)
                .mapToLong(deferral -> now - deferral.first())
                .max()
                .orElse(0));
    }
}
