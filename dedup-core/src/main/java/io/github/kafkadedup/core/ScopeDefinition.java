package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.key.Text;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.util.Assert;

/** Describes a scope before it is opened. {@link #open()} is for applications, {@link #attach()} for adapters. */
public final class ScopeDefinition {
    private static final Pattern NAME = Pattern.compile("[A-Za-z0-9._-]{1,100}");

    final String name;
    final Effects effects;
    private final Deduplicator deduplicator;
    List<Class<? extends Throwable>> retryOn = List.of();
    TransactionDefinition transaction = TransactionDefinition.withDefaults();
    KeySource keySource = KeySource.BUSINESS_KEY;
    String keyDefinition = "the caller's key";
    int keyParts;
    String owner = "a direct caller";
    boolean hasReconciler;

    @Nullable
    Source source;

    Supplier<Optional<Duration>> repeatWindow = Optional::empty;

    ScopeDefinition(Deduplicator deduplicator, String name, Effects effects) {
        this.deduplicator = deduplicator;
        this.name = checked(name);
        this.effects = effects;
    }

    static String checked(String name) {
        if (!NAME.matcher(name).matches()) {
            throw new IllegalArgumentException("'" + Text.line(name, 120)
                    + "' is no name for a scope. Use 1 to 100 letters, digits, dots, underscores and hyphens");
        }
        return name;
    }

    public String name() {
        return name;
    }

    public Effects effects() {
        return effects;
    }

    /** Adds an exception which proves that no outside call took effect, so that the work may simply be tried again. */
    public ScopeDefinition retryOn(Class<? extends Throwable> type) {
        Assert.isTrue(
                effects == Effects.EXTERNAL,
                "retryOn is for EXTERNAL effects: every TRANSACTIONAL failure is retried already. Remove it");
        boolean provesNothing = type.isAssignableFrom(RuntimeException.class) || Failures.isFromDatabase(type);
        Assert.isTrue(
                !provesNothing,
                type.getSimpleName() + " in retryOn cannot prove that no call took effect."
                        + " Name an exception that does, such as ConnectException");
        retryOn = Stream.concat(retryOn.stream(), Stream.of(type)).toList();
        return this;
    }

    /** Sets the isolation level and time-out of the work's transaction. */
    public ScopeDefinition transaction(TransactionDefinition definition) {
        int propagation = definition.getPropagationBehavior();
        boolean joins = propagation == TransactionDefinition.PROPAGATION_REQUIRED
                || propagation == TransactionDefinition.PROPAGATION_MANDATORY
                || propagation == TransactionDefinition.PROPAGATION_SUPPORTS;
        Assert.isTrue(
                joins && !definition.isReadOnly(),
                "the work and the inbox must commit together, so its transaction has to be writable and use"
                        + " propagation REQUIRED");
        DefaultTransactionDefinition own = new DefaultTransactionDefinition(definition);
        own.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRED);
        transaction = own;
        return this;
    }

    /** For adapters: says how keys are made. The text is stored, and start-up refuses another. */
    public ScopeDefinition keys(KeySource source, String definition, int parts) {
        keyParts = parts;
        keySource = source;
        keyDefinition = definition;
        return this;
    }

    /** For adapters: names the guarded code in messages, and says whether it has a reconciler. */
    public ScopeDefinition owner(String description, boolean reconciles) {
        Assert.isTrue(
                !reconciles || effects == Effects.EXTERNAL,
                "a reconciler is for EXTERNAL effects: TRANSACTIONAL work never ends in doubt. Remove it");
        owner = description;
        hasReconciler = reconciles;
        return this;
    }

    /** For adapters: says where records come from, so that cases can be replayed and published. */
    public ScopeDefinition source(Source source) {
        this.source = source;
        return this;
    }

    /** For adapters: says how long a repeat can come, or empty for ever. It is asked again before purging. */
    public ScopeDefinition repeatWindow(Supplier<Optional<Duration>> window) {
        repeatWindow = window;
        return this;
    }

    /** Registers the scope for direct calls. */
    public Scope open() {
        return new Scope(attach());
    }

    /** Registers the scope, and starts its background work. */
    public Engine attach() {
        return deduplicator.attach(this);
    }
}
