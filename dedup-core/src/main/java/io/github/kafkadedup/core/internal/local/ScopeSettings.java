package io.github.kafkadedup.core.internal.local;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.ScopeSpec;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * One scope's checked settings.
 *
 * @param parallelism how many records may run at once: what the source has asked for, unless the pool is too small for that
 * @param storesSends false where the scope has turned the outbox off
 */
public record ScopeSettings(
        ScopeSpec spec,
        Duration lease,
        Duration reconcileAfter,
        RetryPolicy retry,
        int maxHeld,
        int parallelism,
        boolean storesSends) {
    private static final Duration SHORTEST_LIMIT = Duration.ofSeconds(10);

    /** Checks them. Takes what says how many of that many records the pool can carry at once. */
    public static ScopeSettings of(ScopeSpec spec, DedupSettings all, IntUnaryOperator fitToPool) {
        String name = spec.action().name();
        DedupSettings.PerScope own = all.scope(name);
        Duration lease = requireNonNullElse(own.getLease(), all.getLease());
        Duration reconcileAfter = requireNonNullElse(own.getReconcileAfter(), all.getReconcileAfter());
        Assert.isTrue(
                lease.toMillis() >= 100,
                "the lease of scope " + name + " is " + lease.toMillis()
                        + " ms. It must be at least 100 ms, and needs a unit, as in 30s");
        Assert.isTrue(!reconcileAfter.isNegative(), "reconcile-after cannot be negative");
        RetryPolicy retry = RetryPolicy.of(
                retry(own, all, DedupSettings.Retry::getTries),
                retry(own, all, DedupSettings.Retry::getBackOff),
                retry(own, all, DedupSettings.Retry::getFor));
        RecordSource source = spec.source();
        Assert.isTrue(
                source != null || own.getParallelism() == null,
                "dedup.scopes." + name + ".parallelism is for listeners. Calls run on their callers' threads");
        int parallelism = fitToPool.applyAsInt(source == null ? 1 : source.parallelism());
        return new ScopeSettings(spec, lease, reconcileAfter, retry, all.getMaxHeld(), parallelism, own.isOutbox());
    }

    private static <T> T retry(
            DedupSettings.PerScope own, DedupSettings all, Function<DedupSettings.Retry, @Nullable T> setting) {
        T value = setting.apply(own.getRetry());
        return value != null
                ? value
                : requireNonNull(setting.apply(all.getRetry()), "A setting under dedup.retry is empty");
    }

    public String name() {
        return spec.action().name();
    }

    public Action action() {
        return spec.action();
    }

    public Effects effects() {
        return spec.action().effects();
    }

    /** Returns how long the application gets on the library's threads, to run a stored record or only to answer about it. */
    public Duration timeLimit(boolean onlyAnswers) {
        return Collections.max(List.of(SHORTEST_LIMIT, lease.multipliedBy(onlyAnswers ? 2 : 10)));
    }

    public boolean hasTenants() {
        return spec.hasTenants();
    }

    /** Returns null for a scope of calls. */
    public @Nullable RecordSource source() {
        return spec.source();
    }

    /** Is not for a scope of calls. */
    public RecordSource recordSource() {
        return requireNonNull(spec.source());
    }
}
