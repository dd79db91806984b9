package io.github.kafkadedup.core.internal.local;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.FailureStreak;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What one scope has seen in this instance, for meters, health, and log lines that must not repeat. */
public final class ScopeStats {
    public static final List<Class<?>> OUTCOMES = List.of(Outcome.class.getPermittedSubclasses());

    private static final Logger LOG = LoggerFactory.getLogger(ScopeStats.class);
    // A record that has not come back for this long has gone to another consumer.
    private static final Duration DEFERRAL_FORGOTTEN = Duration.ofSeconds(60);

    private final String scope;
    // By the class of an outcome, or by a key's source.
    private final Map<Object, LongAdder> counts = Stream.concat(OUTCOMES.stream(), Stream.of(KeySource.values()))
            .collect(Collectors.toUnmodifiableMap(what -> what, what -> new LongAdder()));
    private final Set<KeySource> seenSources = ConcurrentHashMap.newKeySet();
    private final LongAdder nanos = new LongAdder();
    private final Map<Position, Deferral> deferrals = new ConcurrentHashMap<>();
    private final FailureStreak publishing = new FailureStreak();

    private record Deferral(Moment first, Moment last) {
        boolean isForgotten() {
            return last.isOlderThan(DEFERRAL_FORGOTTEN);
        }
    }

    public ScopeStats(String scope) {
        this.scope = scope;
    }

    public void delivered(List<Operation> operations, List<Outcome<Object>> results, Duration time) {
        nanos.add(time.toNanos());
        for (int i = 0; i < results.size(); i++) {
            Outcome<Object> outcome = results.get(i);
            if (!(outcome instanceof Outcome.Deferred<Object> later && later.obstacle() == Outcome.Obstacle.BEHIND)) {
                count(operations.get(i), outcome);
            }
        }
    }

    private void count(Operation operation, Outcome<Object> outcome) {
        counter(outcome.getClass()).increment();
        Position position = operation.isReplay() ? null : operation.position();
        if (outcome instanceof Outcome.Deferred) {
            if (position != null) {
                Moment now = Moment.now();
                deferrals.values().removeIf(Deferral::isForgotten);
                deferrals.merge(position, new Deferral(now, now), (old, fresh) -> new Deferral(old.first(), now));
            }
            return;
        }
        if (position != null && !deferrals.isEmpty()) {
            deferrals.remove(position);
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

    /** The record is no longer waiting in its partition. */
    public void notePostponed(Operation operation) {
        deferrals.remove(operation.recordPosition());
    }

    /** Returns the failures in publishing cases to the compensation topic. */
    public FailureStreak publishing() {
        return publishing;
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
        return deferrals.values().stream()
                .filter(deferral -> !deferral.isForgotten())
                .map(deferral -> deferral.first().age())
                .max(Duration::compareTo)
                .orElse(Duration.ZERO);
    }
}
