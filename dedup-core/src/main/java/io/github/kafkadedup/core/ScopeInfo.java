package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A scope as its application last described it.
 *
 * @param keyDefinition how its keys are made; empty until an application has started, where keys were imported first
 * @param keyParts how many parts a business key has, or 0 where that is not fixed
 * @param hasReconciler whether the application can be asked about a doubt; with steps that depends on the step
 * @param compensationTopic null for a scope that guards calls
 * @param retention null for ever
 * @param effects null until an application of this release has started
 * @param hasTenants whether its keys begin with a tenant
 * @param database the name under which the application lists this database, or null for its main one
 */
public record ScopeInfo(
        String name,
        KeySource keySource,
        String keyDefinition,
        int keyParts,
        boolean hasReconciler,
        @Nullable String compensationTopic,
        @Nullable Duration retention,
        @Nullable Effects effects,
        boolean hasTenants,
        @Nullable String database) {

    /** Says what it means, and what it does not, that a search of this scope has found nothing. */
    public String meaningOfNoMatch() {
        String absent = " has not been handled yet" + (retention == null ? "." : ", or has been purged.");
        return keySource == KeySource.BUSINESS_KEY
                ? "If that is a whole key" + (keyDefinition.isEmpty() ? "" : " (" + keyDefinition + ")") + ", it"
                        + absent + " Cannot tell from a message id in this scope, unless its record has a case."
                : "If that is " + (hasTenants ? "a tenant and " : "") + "a message id, it" + absent
                        + " Cannot tell from a value of the payload in this scope.";
    }
}
