package io.github.kafkadedup.core.boot;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.internal.runtime.Engines;
import java.util.Set;
import java.util.TreeSet;
import org.springframework.context.SmartLifecycle;
import org.springframework.util.Assert;

/** Starts before, and stops after, the listener containers and the web server. */
final class DedupLifecycle implements SmartLifecycle {
    private final Deduplicator deduplicator;
    private volatile boolean hasStarted;
    private volatile boolean running;

    DedupLifecycle(Deduplicator deduplicator) {
        this.deduplicator = deduplicator;
    }

    @Override
    public void start() {
        // After a restart, some scopes may have come and gone.
        if (!hasStarted) {
            refuseUnknownScopes();
        }
        deduplicator.resume();
        hasStarted = true;
        running = true;
    }

    private void refuseUnknownScopes() {
        Engines engines = Engines.of(deduplicator);
        Set<String> unknown = new TreeSet<>(engines.settings().getScopes().keySet());
        unknown.removeAll(engines.scopes().keySet());
        unknown.removeIf(name -> engines.settings().scope(name).isOpenedLater());
        // A misspelt name would silently leave the real scope with another retention or lease.
        Assert.state(
                unknown.isEmpty(),
                "dedup.scopes has settings for " + unknown + ", but the scopes of this application are "
                        + engines.scopes().keySet()
                        + ". Correct or remove them or, for a scope that is opened after start-up, set dedup.scopes.NAME.opened-later=true");
    }

    @Override
    public void stop() {
        deduplicator.pause();
        running = false;
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public int getPhase() {
        return DEFAULT_PHASE - 4096;
    }
}
