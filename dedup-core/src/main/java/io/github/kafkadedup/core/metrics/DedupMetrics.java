package io.github.kafkadedup.core.metrics;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.local.ScopeStats;
import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.internal.runtime.OpenScope;
import io.github.kafkadedup.core.internal.runtime.TenantDatabase;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.operator.Loss;
import io.github.kafkadedup.core.spi.RecordSource;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.FunctionTimer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.search.Search;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The library's Micrometer meters. Deliveries only add to plain counters, which the meters read. */
public final class DedupMetrics implements MeterBinder {

    private final Engines engines;
    private final RecentBacklogs backlogs;

    /** Without Boot, make one and call {@link #bindTo}. Scopes that open later get their meters too. */
    public DedupMetrics(Deduplicator deduplicator) {
        engines = Engines.of(deduplicator);
        backlogs = new RecentBacklogs(engines);
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        engines.redis().ifPresent(lock -> {
            FunctionCounter.builder("dedup.lock.outages", lock, RedisClient::outages)
                    .description("How often Redis has stopped answering")
                    .register(registry);
            Gauge.builder("dedup.lock.available", () -> lock.isUnavailable() ? 0 : 1)
                    .register(registry);
        });
        Gauge.builder(
                        "dedup.scopes.without.listener",
                        () -> engines.withoutListener().found().size())
                .description(
                        "How many of the application's scopes have cases, sends or postponed records, and no listener")
                .register(registry);
        if (engines.databases().areGiven()) {
            Gauge.builder(
                            "dedup.databases.away",
                            () -> engines.databases().byName().values().stream()
                                    .filter(TenantDatabase::isAway)
                                    .count())
                    .description("How many of the tenants' databases cannot be used")
                    .register(registry);
        }
        engines.addScopeListener(new Engines.ScopeListener() {
            @Override
            public void opened(OpenScope scope) {
                bind(scope, registry);
            }

            /** The registry would keep the old meters in place of those of a scope that is opened again. */
            @Override
            public void closed(OpenScope scope) {
                Search.in(registry)
                        .name(name -> name.startsWith("dedup."))
                        .tag("scope", scope.name())
                        .meters()
                        .forEach(registry::remove);
            }
        });
    }

    private void bind(OpenScope scope, MeterRegistry registry) {
        Tags tags = Tags.of("scope", scope.name());
        ScopeStats stats = scope.stats();
        for (Class<?> outcome : ScopeStats.OUTCOMES) {
            FunctionCounter.builder("dedup.deliveries", stats.counter(outcome), LongAdder::sum)
                    .tags(tags.and("outcome", outcome.getSimpleName().toLowerCase(Locale.ROOT)))
                    .register(registry);
        }
        for (KeySource source : KeySource.values()) {
            FunctionCounter.builder("dedup.keys", stats.counter(source), LongAdder::sum)
                    .tags(tags.and("source", source.name().toLowerCase(Locale.ROOT)))
                    .register(registry);
        }
        FunctionTimer.builder("dedup.delivery", stats, ScopeStats::deliveries, ScopeStats::nanos, TimeUnit.NANOSECONDS)
                .tags(tags)
                .register(registry);
        seconds("dedup.deferral.longest", tags, registry, () -> Optional.of(longestWait(scope)));
        seconds(
                "dedup.outage",
                tags,
                registry,
                () -> Optional.of(scope.outages().longest()));

        Supplier<Stream<LossWatch>> losses = () -> scope.losses().values().stream();
        seconds(
                "dedup.loss.age",
                tags,
                registry,
                () -> losses.get().flatMap(each -> each.ageOfLoss().stream()).min(Duration::compareTo));
        Map.<String, Function<Loss, Long>>of("records", Loss::records, "gone", Loss::gone, "left", Loss::left)
                .forEach((name, part) -> count(
                        "dedup.loss." + name,
                        tags,
                        registry,
                        () -> Optional.of(losses.get()
                                .flatMap(each -> each.loss().stream())
                                .map(part)
                                .reduce(0L, Long::sum))));
        Supplier<Optional<Backlog>> backlog = () -> backlogs.of(scope.name());
        for (Reason reason : Reason.values()) {
            count(
                    "dedup.cases.open",
                    tags.and("reason", reason.name()),
                    registry,
                    () -> backlog.get().map(all -> all.count(reason)));
        }
        seconds("dedup.cases.oldest", tags, registry, () -> backlog.get().map(Backlog::oldest));
        seconds("dedup.relay.lag", tags, registry, () -> backlog.get().map(Backlog::relayLag));
        share("dedup.cases.waiting", tags, registry, () -> backlog.get().map(Backlog::waiting));
        share("dedup.cases.recovering", tags, registry, () -> backlog.get().map(Backlog::recovering));
        share("dedup.lag", tags, registry, () -> backlog.get().map(Backlog::lag));

        share("dedup.postponed", tags, registry, () -> backlog.get().map(Backlog::postponed));
        Supplier<Optional<Backlog.Outbox>> sends = () -> backlog.get().map(Backlog::sends);
        count("dedup.sends.waiting", tags, registry, () -> sends.get().map(Backlog.Outbox::waiting));
        count("dedup.sends.refused", tags, registry, () -> sends.get().map(Backlog.Outbox::refused));
        seconds("dedup.sends.oldest", tags, registry, () -> sends.get().map(Backlog.Outbox::oldest));
    }

    private static Duration longestWait(OpenScope scope) {
        RecordSource source = scope.settings().source();
        return Collections.max(
                List.of(scope.stats().longestDeferral(), source == null ? Duration.ZERO : source.longestOwnRetry()));
    }

    private static void share(String name, Tags tags, MeterRegistry registry, Supplier<Optional<Backlog.Share>> share) {
        count(name, tags, registry, () -> share.get().map(Backlog.Share::cases));
        seconds(name + ".oldest", tags, registry, () -> share.get().map(Backlog.Share::oldest));
    }

    private static void count(String name, Tags tags, MeterRegistry registry, Supplier<Optional<Long>> count) {
        Supplier<Number> number = () -> count.get().map(Long::doubleValue).orElse(Double.NaN);
        Gauge.builder(name, number).tags(tags).register(registry);
    }

    private static void seconds(String name, Tags tags, MeterRegistry registry, Supplier<Optional<Duration>> time) {
        Supplier<Number> seconds =
                () -> time.get().map(value -> value.toMillis() / 1000.0).orElse(Double.NaN);
        Gauge.builder(name, seconds).baseUnit("seconds").tags(tags).register(registry);
    }
}
