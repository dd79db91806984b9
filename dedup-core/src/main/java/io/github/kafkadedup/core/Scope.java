package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.SimpleWork;
import io.github.kafkadedup.core.spi.compare.Fingerprinter;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.content.TenantNames;
import java.lang.reflect.Type;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.ConcurrentLruCache;
import org.springframework.util.ReflectionUtils;

/**
 * One business action, guarded by direct calls. Open it once and share it between threads. It needs no closing, unless
 * it should end before its {@link Deduplicator} does.
 */
public final class Scope implements AutoCloseable {
    private final EngineRegistry engines;
    private final AtomicBoolean closed = new AtomicBoolean();
    private final Engine engine;
    private final ConcurrentLruCache<Map.Entry<Class<?>, List<String>>, Fingerprinter> ways =
            new ConcurrentLruCache<>(64, way -> new Fingerprinter(way.getValue(), List.of(way.getKey()), "call"));

    private final boolean hasTenants;

    Scope(EngineRegistry engines, Engine engine, boolean hasTenants) {
        this.hasTenants = hasTenants;
        this.engines = engines;
        this.engine = engine;
    }

    /**
     * Names an operation by the parts of its business key, the tenant or user among them.
     *
     * @throws IllegalArgumentException if there is no part, or one is null or blank
     */
    public Call key(Object... parts) {
        Assert.state(!hasTenants, "The scope has tenants, so begin with tenant(name)");
        return call(null, parts);
    }

    /**
     * Names the tenant, in a scope that is {@linkplain ScopeDefinition#withTenants declared to have them}. It is the first part of the key.
     *
     * @throws IllegalArgumentException if it is blank, or has more than 100 characters
     */
    public OfTenant tenant(String name) {
        Assert.state(hasTenants, "The scope has no tenants. Open it with withTenants()");
        return new OfTenant(TenantNames.of(name, "The tenant"));
    }

    /** One tenant's operations. */
    public final class OfTenant {
        private final String tenant;

        private OfTenant(String tenant) {
            this.tenant = tenant;
        }

        /** As {@link Scope#key}, without the tenant. */
        public Call key(Object... parts) {
            return call(tenant, parts);
        }
    }

    private Call call(@Nullable String tenant, Object[] parts) {
        Assert.isTrue(
                parts.length > 0 && Arrays.stream(parts).noneMatch(Key::isMissing),
                "A key needs at least one part, and none may be null or blank");
        List<Object> all = Stream.concat(Stream.<Object>ofNullable(tenant), Stream.of(parts))
                .toList();
        return new Call(tenant, Key.of(engine.action().name(), KeySource.BUSINESS_KEY, all), Fingerprint.NONE, null);
    }

    /**
     * Refuses new calls, waits as long as {@code lease} for those that are running, and ends the scope's background work.
     * Its keys and cases stay in the database, and it can be opened again.
     */
    @Override
    public void close() {
        if (!closed.getAndSet(true)) {
            engines.detach(engine);
        }
    }

    /** One operation, to run or to ask about. */
    public final class Call {
        private final @Nullable String tenant;
        private final Key key;
        private final Fingerprint fingerprint;
        private final @Nullable Callable<Verdict> reconciler;

        private Call(
                @Nullable String tenant, Key key, Fingerprint fingerprint, @Nullable Callable<Verdict> reconciler) {
            this.tenant = tenant;
            this.key = key;
            this.fingerprint = fingerprint;
            this.reconciler = reconciler;
        }

        /** Has the content compared, but for the ignored fields. The same key with other content is a CONFLICT. */
        public Call content(Object content, String... ignore) {
            Class<?> type =
                    content instanceof Map ? Map.class : content instanceof List ? List.class : content.getClass();
            Fingerprinter way = ways.get(Map.entry(type, List.of(ignore)));
            return new Call(tenant, key, way.fingerprint(new Content(content), new Hasher()), reconciler);
        }

        /** Has this asked if an earlier attempt is in doubt and {@code reconcile-after} has passed. */
        public Call reconciler(Callable<Verdict> reconciler) {
            Assert.state(
                    engine.action().effects() != Effects.STEPS,
                    "With STEPS, each step has its own reconciler. Move it to Step.named(...).reconcile(...)");
            return new Call(tenant, key, fingerprint, reconciler);
        }

        /** Runs work without a result, as {@link #run(Class, Callable)} does. */
        public Outcome<Void> run(Task task) throws Exception {
            return deliver(null, () -> {
                task.run();
                return null;
            });
        }

        /**
         * Runs the work in a transaction, unless the operation has run before. Its result is stored as JSON.
         *
         * @return never {@link Outcome.Failed}, because what the work throws is recorded and then thrown on
         */
        public <T> Outcome<T> run(Class<T> resultType, Callable<T> work) throws Exception {
            engines.requireStorable(resultType);
            return deliver(resultType, work);
        }

        /** Answers "what became of this key?". */
        public Optional<KeyStatus> status() {
            return engine.status(tenant, key.hash());
        }

        @SuppressWarnings("unchecked")
        private <T> Outcome<T> deliver(@Nullable Type resultType, Callable<?> body) throws Exception {
            Assert.state(!closed.get(), () -> "The scope " + engine.action().name() + " is closed. Open it again");
            Outcome<Object> outcome = engine.deliver(
                    Operation.ofCall(key, fingerprint).ofTenant(tenant), new SimpleWork(resultType, body, reconciler));
            Throwable thrown = outcome instanceof Outcome.Failed<Object> failed
                    ? failed.cause()
                    : outcome instanceof Outcome.Parked<Object> parked ? parked.cause() : null;
            if (thrown != null) {
                ReflectionUtils.rethrowException(thrown);
            }
            return (Outcome<T>) outcome;
        }
    }

    /** Work without a result. */
    @FunctionalInterface
    public interface Task {
        void run() throws Exception;
    }
}
