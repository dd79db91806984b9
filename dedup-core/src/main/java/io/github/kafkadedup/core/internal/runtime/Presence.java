package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the database told which scopes this instance takes work for, so that none is reset under it. */
final class Presence {
    private static final Logger LOG = LoggerFactory.getLogger(Presence.class);
    private static final Duration RENEWAL = Duration.ofSeconds(10);

    private final long id = ThreadLocalRandom.current().nextLong();
    private final Store store;
    private final Map<String, OpenScope> scopes;
    private final BooleanSupplier isOpen;
    private volatile Set<String> written = Set.of();
    private volatile Moment writtenAt = Moment.now();

    Presence(Store store, Map<String, OpenScope> scopes, BooleanSupplier isOpen) {
        this.store = store;
        this.scopes = scopes;
        this.isOpen = isOpen;
    }

    /**
     * Called before the scope is registered. A reset sets its flag and then looks for instances, and this is written before
     * the registration looks for that flag. So one of the two sees the other.
     */
    synchronized void announce(String scope) {
        Set<String> withIt = new HashSet<>(written);
        withIt.add(scope);
        write(withIt);
    }

    private Set<String> serving() {
        return scopes.values().stream()
                .filter(scope -> isOpen.getAsBoolean() && !scope.gate().isResetting())
                .map(OpenScope::settings)
                .filter(scope -> scope.source() == null || scope.recordSource().isReady())
                .map(ScopeSettings::name)
                .collect(Collectors.toSet());
    }

    /** A scope whose listeners are stopped may be reset at any moment, and must know of that before they start again. */
    boolean isDue() {
        return needsWriting() || written.size() < scopes.size();
    }

    private boolean needsWriting() {
        return !serving().equals(written) || (!written.isEmpty() && writtenAt.isOlderThan(RENEWAL));
    }

    synchronized void update() {
        if (needsWriting()) {
            write(serving());
        }
        Set<String> resetting = store.tables().waitingAtMost(2).scopes().resetting();
        scopes.forEach((name, scope) -> {
            if (resetting.contains(name) && !scope.gate().isResetting()) {
                LOG.warn("Scope {} is being reset, and takes no work until dedup reset has run to its end", name);
            }
            scope.gate().setResetting(resetting.contains(name));
        });
    }

    /** A shutdown does not wait for a database that is away. What was written then runs out by itself. */
    void leave(Scheduler scheduler) {
        if (!written.isEmpty()) {
            CompletableFuture.runAsync(this::update, scheduler::tryToRun)
                    .orTimeout(1, TimeUnit.SECONDS)
                    .exceptionally(failure -> {
                        LOG.debug("The instance could not sign off: {}", Failures.outline(failure));
                        return null;
                    })
                    .join();
        }
    }

    private void write(Set<String> now) {
        store.tables().waitingAtMost(2).instances().write(id, now, RENEWAL.multipliedBy(3));
        written = now;
        writtenAt = Moment.now();
    }
}
