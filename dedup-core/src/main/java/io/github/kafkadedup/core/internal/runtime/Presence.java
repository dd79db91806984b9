package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.engine.DeliveryGate;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Threads;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the database told which scopes this instance takes work for, so that none is reset under it. */
final class Presence {
    private static final Logger LOG = LoggerFactory.getLogger(Presence.class);
    private static final Duration RENEWAL = Duration.ofSeconds(10);

    private final long id = ThreadLocalRandom.current().nextLong();
    private final Store store;
    private final DeliveryGate gate;
    private final Map<String, ScopeContext> scopes = new ConcurrentHashMap<>();
    private volatile Set<String> written = Set.of();
    private volatile long writtenAt;

    Presence(Store store, DeliveryGate gate) {
        this.gate = gate;
        this.store = store;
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

    void add(ScopeContext scope) {
        scopes.put(scope.name(), scope);
    }

    void remove(String scope) {
        scopes.remove(scope);
    }

    private Set<String> serving() {
        return scopes.values().stream()
                .filter(scope -> gate.isOpen()
                        && !gate.isResetting(scope.name())
                        && (scope.source() == null
                                || requireNonNull(scope.source()).isReady()))
                .map(ScopeContext::name)
                .collect(Collectors.toSet());
    }

    /** A scope whose listeners are stopped may be reset at any moment, and must know of that before they start again. */
    boolean isDue() {
        return needsWriting() || written.size() < scopes.size();
    }

    private boolean needsWriting() {
        return !serving().equals(written) || (!written.isEmpty() && System.nanoTime() - writtenAt > RENEWAL.toNanos());
    }

    synchronized void update() {
        if (needsWriting()) {
            write(serving());
        }
        Set<String> resetting = store.tables().waitingAtMost(2).scopes().resetting();
        resetting.stream()
                .filter(name -> scopes.containsKey(name) && !gate.isResetting(name))
                .forEach(name -> LOG.warn(
                        "Scope {} is being reset, and takes no work until dedup reset has run to its end", name));
        gate.setResetting(resetting);
    }

    /** A shutdown does not wait for a database that is away. What was written then runs out by itself. */
    void leave() {
        if (!written.isEmpty()) {
            Thread leaving = Threads.daemons("dedup-leave-").newThread(this::updateIfPossible);
            leaving.start();
            try {
                leaving.join(1000);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void updateIfPossible() {
        try {
            update();
        } catch (InboxException | LostRace e) {
            LOG.debug("The instance could not sign off: {}", Failures.outline(e));
        }
    }

    private void write(Set<String> now) {
        store.tables().waitingAtMost(2).instances().write(id, now, RENEWAL.multipliedBy(3));
        written = now;
        writtenAt = System.nanoTime();
    }
}
