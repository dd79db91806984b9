package io.github.kafkadedup.core.boot;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.internal.runtime.Engines;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.core.Ordered;

/**
 * Stops records at the first moment of a shutdown. A container that is told to stop still works through its poll, and
 * what it begins in the last seconds would be cut off.
 */
final class ShutdownSignal implements SmartLifecycle, ApplicationListener<ContextClosedEvent>, Ordered {
    private final Engines engines;
    private final ApplicationContext context;
    private volatile boolean running;

    ShutdownSignal(Deduplicator deduplicator, ApplicationContext context) {
        this.engines = Engines.of(deduplicator);
        this.context = context;
    }

    @Override
    public void onApplicationEvent(ContextClosedEvent event) {
        // A child context's event comes here too.
        if (event.getApplicationContext().equals(context)) {
            stop();
        }
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public void start() {
        running = true;
    }

    @Override
    public void stop() {
        engines.stopRecords();
        running = false;
    }

    @Override
    public boolean isRunning() {
        return running;
    }
}
