package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A scope as its application last described it.
 *
 * @param keyDefinition how its keys are made; empty until an application has started, where keys were imported first
 * @param keyParts how many parts a business key has, or 0 where that is not fixed
 * @param compensationTopic null for a scope that guards calls
 * @param retention null for ever
 */
public record ScopeInfo(
        String name,
        KeySource keySource,
        String keyDefinition,
        int keyParts,
        boolean hasReconciler,
        @Nullable String compensationTopic,
        @Nullable Duration retention) {}
