package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.internal.local.OutageTracker.Failure;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The outages of one scope. A tenant has its own, so that its failures slow no other down. When tenant after tenant fails, the cause is
 * one that they share, and all have an outage together. Only tenants that are failing take any memory.
 */
public final class Outages {
    private static final int KEYS = 3;
    private static final int TENANTS = 25;
    private static final int MOST_TENANTS = 10_000;

    private final String scope;
    private final RetryPolicy retry;
    private final SteadyClock clock;
    private final OutageTracker withoutTenant;
    private final OutageTracker ofAllTenants;
    private final Map<String, OutageTracker> byTenant = new ConcurrentHashMap<>();
    private final AtomicLong endsOfTenants = new AtomicLong();
    private volatile boolean hasInterrupted;

    public Outages(String scope, RetryPolicy retry, SteadyClock clock) {
        this.scope = scope;
        this.retry = retry;
        this.clock = clock;
        withoutTenant = tracker("", KEYS);
        ofAllTenants = tracker(", all tenants", TENANTS);
    }

    private OutageTracker tracker(String whose, int keys) {
        return new OutageTracker(
                "Scope " + scope + whose,
                keys,
                retry.laterWait(1, Duration.ofSeconds(1)),
                retry.timeOfAllTries(),
                clock);
    }

    /** Returns the one that says whether the tenant's work may run. */
    public OutageTracker of(@Nullable String tenant) {
        OutageTracker own = tenant == null ? withoutTenant : byTenant.get(tenant);
        return own != null && (tenant == null || own.isOn()) ? own : ofAllTenants;
    }

    public void succeeded(@Nullable String tenant) {
        withoutTenant.succeeded();
        ofAllTenants.succeeded();
        OutageTracker own = tenant == null ? null : byTenant.remove(tenant);
        if (own != null) {
            own.succeeded();
            endsOfTenants.addAndGet(own.ends());
        }
    }

    public void failed(@Nullable String tenant, UUID key, Failure how, @Nullable Throwable cause) {
        Supplier<String> why = () -> cause == null ? "" : ": " + Failures.outline(cause) + likelyCause(cause);
        if (tenant == null) {
            withoutTenant.failed(key, how, why);
            return;
        }
        if (byTenant.size() >= MOST_TENANTS) {
            byTenant.values().removeIf(own -> !own.isOn() || byTenant.size() > MOST_TENANTS / 2);
        }
        OutageTracker own = byTenant.computeIfAbsent(tenant, name -> tracker(", tenant " + name, KEYS));
        if (!own.isOn()) {
            ofAllTenants.failed(new Hasher().text(tenant).uuid(), how, why);
        }
        own.failed(key, how, why);
    }

    /** Called when the library has interrupted some work. */
    public void noteInterrupt() {
        hasInterrupted = true;
    }

    private String likelyCause(Throwable failure) {
        return hasInterrupted && Failures.find(failure, ClosedChannelException.class) != null
                ? ". The cause is the interrupt by which the library stopped earlier work: an interrupt closes a channel, such as a FileChannel, for good. Open it again, or restart"
                : "";
    }

    /** Returns how long the oldest has lasted, or zero. */
    public Duration longest() {
        return Stream.concat(Stream.of(withoutTenant, ofAllTenants), byTenant.values().stream())
                .map(OutageTracker::length)
                .max(Duration::compareTo)
                .orElseThrow();
    }

    /** Returns how many have ended. */
    public long ends() {
        return withoutTenant.ends() + ofAllTenants.ends() + endsOfTenants.get();
    }
}
