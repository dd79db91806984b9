package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.ScopeSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.springframework.transaction.TransactionDefinition;

/** Describes a scope of direct calls before it is opened. */
public final class ScopeDefinition {
    private final EngineRegistry engines;
    private Action action;
    private boolean hasTenants;

    ScopeDefinition(EngineRegistry engines, String name, Effects effects) {
        this.engines = engines;
        this.action = new Action(name, effects, "a direct caller", List.of(), false);
    }

    /** Adds an exception which proves that no outside call took effect, so that the work may simply be tried again. */
    public ScopeDefinition retryOn(Class<? extends Throwable> type) {
        List<Class<? extends Throwable>> all = new ArrayList<>(action.retryOn());
        all.add(type);
        action = new Action(action.name(), action.effects(), action.owner(), all, false, action.transaction());
        return this;
    }

    /** Sets the isolation level and time-out of the work's transaction. */
    public ScopeDefinition transaction(TransactionDefinition definition) {
        action = action.withTransaction(definition);
        return this;
    }

    /** Declares that each call names its {@linkplain Scope#tenant tenant}. */
    public ScopeDefinition withTenants() {
        hasTenants = true;
        return this;
    }

    /**
     * Registers the scope, and starts its background work.
     *
     * @throws IllegalArgumentException if this deduplicator has an open scope of that name
     * @throws IllegalStateException if the scope belongs to another application, or its stored keys were made in another way
     */
    public Scope open() {
        return new Scope(
                engines,
                engines.attach(new ScopeSpec(
                        action, KeySource.BUSINESS_KEY, "the caller's key", 0, hasTenants, Optional::empty, null)),
                hasTenants);
    }
}
