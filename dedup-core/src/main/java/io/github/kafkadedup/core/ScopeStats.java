package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What one scope has seen in this instance, for meters, health, and log lines that must not repeat. */
final class ScopeStats {
    static final List<String> OUTCOMES = List.of("ran", "duplicate", "parked", "deferred", "failed");

    private static final Logger LOG = LoggerFactory.getLogger(ScopeStats.class);
    // A record that has not come back for this long has gone to another consumer.
    private static final long DEFERRAL_FORGOTTEN = Duration.ofSeconds(60).toNanos();

    private final String scope;
    private final LongAdder[] outcomes = adders(OUTCOMES.size());
    private final LongAdder[] keySources = adders(KeySource.values().length);
    private final Set<KeySource> seenSources = ConcurrentHashMap.newKeySet();
    private final LongAdder nanos = new LongAdder();
    private final Map<String, Deferral> deferrals = new ConcurrentHashMap<>();
    private final AtomicBoolean databaseAway = new AtomicBoolean();
    private final AtomicReference<@Nullable String> relayProblem = new AtomicReference<>();

    private record Deferral(long first, long last) {}

    ScopeStats(String scope) {
        this.scope = scope;
    }

    private static LongAdder[] adders(int count) {
        return Stream.generate(LongAdder::new).limit(count).toArray(LongAdder[]::new);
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
        outcomes[OUTCOMES.indexOf(nameOf(outcome))].increment();
        String position = operation.replayOf() == null ? operation.position() : null;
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
        if (operation.replayOf() != null) {
            return;
        }
        KeySource source = operation.key().source();
        keySource(source).increment();
        if (source != KeySource.NONE && !seenSources.contains(source) && seenSources.add(source)) {
            LOG.info(
                    "Scope {} takes keys from: {}",
                    scope,
                    source == KeySource.POSITION
                            ? "the position, for want of a message id. That catches redeliveries, but not re-sends"
                            : "the " + source.name().toLowerCase(Locale.ROOT).replace('_', ' '));
        }
    }

    private static String nameOf(Outcome<Object> outcome) {
        if (outcome instanceof Outcome.Ran) {
            return "ran";
        }
        if (outcome instanceof Outcome.Duplicate) {
            return "duplicate";
        }
        if (outcome instanceof Outcome.Parked) {
            return "parked";
        }
        return outcome instanceof Outcome.Deferred ? "deferred" : "failed";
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
    boolean relayProblem(@Nullable String problem) {
        return (relayProblem.getAndSet(problem) == null) != (problem == null);
    }

    @Nullable
    String relayProblem() {
        return relayProblem.get();
    }

    long outcomes(String name) {
        return outcomes[OUTCOMES.indexOf(name)].sum();
    }

    long deliveries() {
        return Stream.of(outcomes).mapToLong(LongAdder::sum).sum();
    }

    @SuppressWarnings("EnumOrdinal") // The array lives in this class alone.
    LongAdder keySource(KeySource source) {
        return keySources[source.ordinal()];
    }

    long nanos() {
        return nanos.sum();
    }

    Duration longestDeferral() {
        long now = System.nanoTime();
        return Duration.ofNanos(deferrals.values().stream()
                .filter(deferral -> now - deferral.last() < DEFERRAL_FORGOTTEN)
                .mapToLong(deferral -> now - deferral.first())
                .max()
                .orElse(0));
    }
}
