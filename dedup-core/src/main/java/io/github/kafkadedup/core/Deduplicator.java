package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.key.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.BinaryOperator;
import java.util.function.BooleanSupplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;

/**
 * The library's entry point: one inbox, its scopes and their background work. Spring Boot provides one as a bean.
 *
 * <pre>{@code
 * Deduplicator dedup = Deduplicator.builder(dataSource).build();
 * Scope charges = dedup.scope("charge", Effects.EXTERNAL).retryOn(ConnectException.class).open();
 * Outcome<Receipt> outcome = charges.key(shop, orderId).content(payment).run(Receipt.class, () -> charge(payment));
 * }</pre>
 */
public final class Deduplicator implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Deduplicator.class);
    private static final Duration SCAN = Duration.ofSeconds(1);

    private final Database database;
    private final PlatformTransactionManager transactionManager;
    private final DedupSettings settings;
    private final Locks locks;
    private final @Nullable String application;
    private final Admission admission = new Admission();
    private final Background background = new Background();
    private final Map<String, Engine> engines = new ConcurrentSkipListMap<>();
    private final List<java.util.function.Consumer<ScopeContext>> scopeListeners = new ArrayList<>();

    /** Collects what a {@link Deduplicator} is made from. Only the data source is required. */
    public static final class Builder {
        private final DataSource dataSource;
        private DedupSettings settings = new DedupSettings();
        private List<PlatformTransactionManager> transactionManagers = List.of();
        private @Nullable RedisLock lock;
        private @Nullable String application;

        private Builder(DataSource dataSource) {
            this.dataSource = dataSource;
        }

        public Builder settings(DedupSettings settings) {
            this.settings = settings;
            return this;
        }

        /** Names the application. A scope belongs to the first that names itself, and is refused to others. */
        public Builder application(@Nullable String name) {
            application = StringUtils.hasText(name) ? Text.line(name.strip(), 200) : null;
            return this;
        }

        /** Sets the application's transaction managers. The first that covers the data source is used. */
        public Builder transactionManager(PlatformTransactionManager... candidates) {
            transactionManagers = List.of(candidates);
            return this;
        }

        /** Puts a lock in front of the claim. It is closed with the deduplicator. */
        public Builder lock(RedisLock lock) {
            this.lock = lock;
            return this;
        }

        /** Checks the settings, the transaction manager and the tables. */
        public Deduplicator build() {
            return new Deduplicator(this);
        }
    }

    private Deduplicator(Builder builder) {
        settings = builder.settings;
        DedupSettings.Lock lock = settings.getLock();
        Assert.isTrue(lock.getTtl().toMillis() > 0, "dedup.lock.ttl must be positive");
        Assert.isTrue(settings.getMaxHeld() > 0, "dedup.max-held must be at least 1");
        Assert.isTrue(
                builder.lock != null || lock.getType() != DedupSettings.LockType.REDIS,
                "dedup.lock.type is redis, but there is no RedisConnectionFactory."
                        + " Add spring-boot-starter-data-redis, or set it to none");
        application = builder.application;
        Surroundings.requireJackson();
        Surroundings.requireOneDatabase(builder.dataSource, settings.getJdbc());
        database = new Database(builder.dataSource);
        transactionManager = choose(builder.transactionManagers, database.dataSource());
        Schema.prepare(database, settings.getJdbc().getInitializeSchema());
        RedisLock redis = lock.getType() == DedupSettings.LockType.NONE ? null : builder.lock;
        locks = new Locks(redis, lock.getTtl(), lock.getOnOutage() == DedupSettings.OnOutage.DEFER);
        if (redis != null) {
            redis.connect();
        }
    }

    public static Builder builder(DataSource dataSource) {
        return new Builder(dataSource);
    }

    private static PlatformTransactionManager choose(
            List<PlatformTransactionManager> candidates, DataSource dataSource) {
        if (candidates.isEmpty()) {
            return new JdbcTransactionManager(dataSource);
        }
        return candidates.stream()
                .filter(candidate -> WorkTransaction.covers(candidate, dataSource))
                .findFirst()
                .orElseThrow(() -> new IllegalStateException("The inbox and the transaction manager use different data"
                        + " sources, so they could not commit together. Set dedup.jdbc.data-source and"
                        + " dedup.jdbc.transaction-manager to a pair that belongs together"));
    }

    /** Begins to describe a scope: the stable name of one business action. */
    public ScopeDefinition scope(String name, Effects effects) {
        return new ScopeDefinition(this, name, effects);
    }

    /** Returns the operator's view of the same database. */
    public Operator operator() {
        return new Operator(database);
    }

    public DedupSettings settings() {
        return settings;
    }

    public PlatformTransactionManager transactionManager() {
        return transactionManager;
    }

    public DataSource dataSource() {
        return database.dataSource();
    }

    public Optional<RedisLock> lock() {
        return Optional.ofNullable(locks.redis());
    }

    /** For adapters. */
    public Set<String> scopeNames() {
        return Collections.unmodifiableSet(engines.keySet());
    }

    synchronized Engine attach(ScopeDefinition definition) {
        Engine taken = engines.get(definition.name);
        if (taken != null) {
            throw new IllegalArgumentException("the scope " + definition.name + " already belongs to "
                    + taken.scope().definition().owner + ". Give each business action a scope of its own");
        }
        DedupSettings.PerScope own = settings.scope(definition.name);
        ScopeContext scope = context(definition, own);
        Retention retention =
                new Retention(requireNonNullElse(own.getRetention(), settings.getRetention()), definition);
        if (definition.effects == Effects.EXTERNAL) {
            admission.keepOneConnectionFree(database.dataSource());
        }
        Optional<Duration> window = retention.current();
        Registration.store(database, definition, application, own, window.orElse(null));
        Engine engine = new Engine(scope, admission);
        engines.put(definition.name, engine);
        startJobs(engine, new PurgeJob(scope, retention, window));
        scopeListeners.forEach(listener -> listener.accept(scope));
        LOG.info(
                "Scope {} guards {}: effects {}, key {}, database {}, lock {}, retention {}",
                definition.name,
                definition.owner,
                definition.effects,
                definition.keyDefinition,
                database.product(),
                locks.describe(),
                Retention.describe(window));
        return engine;
    }

    private ScopeContext context(ScopeDefinition definition, DedupSettings.PerScope own) {
        Duration lease = requireNonNullElse(own.getLease(), settings.getLease());
        Duration reconcileAfter = requireNonNullElse(own.getReconcileAfter(), settings.getReconcileAfter());
        Assert.isTrue(
                lease.toMillis() >= 100,
                "the lease of scope " + definition.name + " is " + lease.toMillis()
                        + " ms. It must be at least 100 ms, and needs a unit, as in 30s");
        Assert.isTrue(!reconcileAfter.isNegative(), "reconcile-after cannot be negative");
        return new ScopeContext(
                definition,
                database,
                new WorkTransaction(database, transactionManager, definition.transaction),
                locks,
                lease,
                reconcileAfter,
                settings.getMaxHeld(),
                new RetryPolicy(
                        settings.getRetry().getTries(), settings.getRetry().getBackOff()),
                new ScopeStats(definition.name),
                ConcurrentHashMap.newKeySet());
    }

    private void startJobs(Engine engine, PurgeJob purge) {
        ScopeContext scope = engine.scope();
        if (engine.effects() == Effects.EXTERNAL) {
            Leases leases = engine.leases();
            background.every(Background.Lane.LEASES, scope.name(), leases.beatInterval(), leases::beat);
            background.every(
                    Background.Lane.INTERRUPTS, scope.name(), leases.checkInterval(), leases::interruptExpired);
        }
        whileOpen(Background.Lane.CASES, scope, new LeaseWatch(engine)::round);
        whileOpen(Background.Lane.PURGE, scope, purge::round);
        Source source = scope.source();
        if (source != null) {
            whileOpen(Background.Lane.CASES, scope, new CaseWorker(engine, source)::round);
            whileOpen(Background.Lane.RELAY, scope, new Relay(scope, source)::round);
        }
    }

    private void whileOpen(Background.Lane lane, ScopeContext scope, BooleanSupplier round) {
        background.repeat(lane, scope.name(), SCAN, () -> admission.isOpen() && round.getAsBoolean());
    }

    /** Calls the listener for each scope, now and as more are attached. */
    synchronized void forEachScope(java.util.function.Consumer<ScopeContext> listener) {
        scopeListeners.add(listener);
        scopes().forEach(listener);
    }

    List<ScopeContext> scopes() {
        return engines.values().stream().map(Engine::scope).toList();
    }

    /** Defers new deliveries, and waits for those that are running, for as long as the longest lease. */
    public void pause() {
        admission.drain(scopes().stream()
                .map(ScopeContext::lease)
                .reduce(settings.getLease(), BinaryOperator.maxBy(Duration::compareTo)));
    }

    /** Ends a {@link #pause}. */
    public void resume() {
        admission.open();
    }

    @Override
    public void close() {
        if (admission.isOpen()) {
            pause();
        }
        background.close();
        lock().ifPresent(redis -> redis.close());
    }
}
