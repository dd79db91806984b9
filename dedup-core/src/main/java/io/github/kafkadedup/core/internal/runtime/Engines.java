package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.engine.DeliveryGate;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.engine.ScopeStats;
import io.github.kafkadedup.core.internal.jdbc.ConnectionReuse;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Migration;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.outbox.Outbox;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.purge.PurgeJob;
import io.github.kafkadedup.core.internal.purge.Retention;
import io.github.kafkadedup.core.internal.recovery.CrashMarks;
import io.github.kafkadedup.core.internal.recovery.OutageTracker;
import io.github.kafkadedup.core.internal.recovery.Rollbacks;
import io.github.kafkadedup.core.internal.recovery.UnreadableHere;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.steps.FinishedJournals;
import io.github.kafkadedup.core.internal.store.Rehearsal;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.transaction.AfterCommitHooks;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.ScopeSpec;
import io.github.kafkadedup.core.spi.SharedLock;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.Semaphore;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;

/** The engines of one inbox, and what they share: the store, the lock, the gate and the background threads. */
public final class Engines implements EngineRegistry {
    private static final Logger LOG = LoggerFactory.getLogger(Engines.class);

    private static final Duration LAST_SENDS = Duration.ofSeconds(5);

    private final DedupSettings settings;
    private final @Nullable String application;
    private final Store store;
    private final PlatformTransactionManager transactionManager;
    private final ConnectionUse connections;
    private final Locks locks;
    private final Results results;
    private final DeliveryGate gate = new DeliveryGate();
    private final Semaphore oneSuspect = new Semaphore(1);
    private final ScopeJobs jobs;
    private final Presence presence;
    private final Outbox outbox;
    private final Map<String, ScopeContext> scopes = new ConcurrentSkipListMap<>();
    private final List<ScopeListener> scopeListeners = new ArrayList<>();
    private final Map<Class<?>, Shared> ofAdapters = new ConcurrentHashMap<>();

    /** Hears of the scopes as they come and go. */
    public interface ScopeListener {
        void opened(ScopeContext scope);

        void closed(ScopeContext scope);
    }

    public Engines(
            DataSource dataSource,
            DedupSettings settings,
            @Nullable String application,
            List<PlatformTransactionManager> transactionManagers,
            @Nullable RedisClient given,
            @Nullable Object jsonMapper) {
        this.settings = settings;
        this.application = application;
        StartUpChecks.check(dataSource, settings, given != null);
        results = new Results(jsonMapper);
        Database database = new Database(dataSource, settings.getJdbc().getSchema());
        store = new Store(database);
        transactionManager = StartUpChecks.transactionManager(transactionManagers, database.dataSource(), settings);
        connections = new ConnectionUse(store, transactionManager);
        DedupSettings.InitializeSchema when = settings.getJdbc().getInitializeSchema();
        StartUpChecks.requireStatementsAccepted(() -> {
            new Migration(database)
                    .prepareAtStartUp(when == DedupSettings.InitializeSchema.ALWAYS
                            || (when == DedupSettings.InitializeSchema.EMBEDDED
                                    && database.product().equals("H2")));
            Rehearsal.run(store);
        });
        DedupSettings.Lock lock = settings.getLock();
        RedisClient redis = lock.getType() == DedupSettings.LockType.NONE ? null : given;
        locks = new Locks(redis, lock.getTtl(), lock.getOnOutage() == DedupSettings.OnOutage.DEFER);
        redis().ifPresent(client -> client.connect());
        BackgroundJobs background = new BackgroundJobs();
        outbox = new Outbox(store, application, background.lanes());
        presence = new Presence(store, gate);
        jobs = new ScopeJobs(background, store, gate, outbox, presence, redis);
    }

    public static Engines of(Owner deduplicator) {
        return (Engines) EngineRegistry.of(deduplicator);
    }

    @Override
    public synchronized Engine attach(ScopeSpec spec) {
        Action action = spec.action();
        ScopeContext taken = scopes.get(action.name());
        if (taken != null) {
            throw new IllegalArgumentException("the scope " + action.name() + " already belongs to "
                    + taken.action().owner() + ". Give each business action a scope of its own");
        }
        DedupSettings.PerScope own = settings.scope(action.name());
        ScopeContext scope = context(spec, own);
        Retention retention = new Retention(requireNonNullElse(own.getRetention(), settings.getRetention()), spec);
        if (action.effects() != Effects.TRANSACTIONAL) {
            gate.reserve(store.marks().connection());
        }
        Optional<Duration> window = retention.current();
        presence.announce(action.name());
        ScopeRegistration.store(store, spec, application, own, window.orElse(null), !retention.isAuto());
        // These two read the database, and a scope that fails to open must leave nothing behind.
        ScopeEngine engine = new ScopeEngine(scope);
        jobs.add(engine, new PurgeJob(scope, retention, window));
        presence.add(scope);
        scopes.put(action.name(), scope);
        scopeListeners.forEach(listener -> listener.opened(scope));
        LOG.info(
                "Scope {} guards {}: effects {}, key {}, database {}, lock {}, retention {}",
                action.name(),
                action.owner(),
                action.effects(),
                spec.keyDefinition(),
                store.database().product(),
                redis().isPresent() ? "redis" : "none",
                Retention.describe(window));
        return engine;
    }

    @Override
    public void detach(Engine engine) {
        ScopeEngine own = (ScopeEngine) engine;
        ScopeContext scope = own.scope();
        // A shutdown has waited already, and must not wait again for each scope.
        boolean isShuttingDown = !gate.isOpen();
        scope.gate().close(isShuttingDown ? Duration.ZERO : scope.lease());
        synchronized (this) {
            scopes.remove(scope.name());
            presence.remove(scope.name());
            jobs.remove(scope);
            scopeListeners.forEach(listener -> listener.closed(scope));
        }
        if (!isShuttingDown) {
            writeWhatIsLeft(own);
            presence.leave();
            LOG.info("Scope {} is closed", scope.name());
        }
    }

    private static void writeWhatIsLeft(ScopeEngine engine) {
        try {
            engine.leases().retryUnrecordedOutcomes(key -> true);
            engine.scope().finishedJournals().delete();
        } catch (InboxException | LostRace e) {
            LOG.warn(
                    "Scope {}: the ends of some attempts could not be written, so those become doubts: {}",
                    engine.action().name(),
                    Failures.outline(e));
        }
    }

    @Override
    public <T extends Shared> T shared(Class<T> type, Supplier<T> maker) {
        return type.cast(ofAdapters.computeIfAbsent(type, unused -> maker.get()));
    }

    private ScopeContext context(ScopeSpec spec, DedupSettings.PerScope own) {
        String name = spec.action().name();
        Duration lease = requireNonNullElse(own.getLease(), settings.getLease());
        Duration reconcileAfter = requireNonNullElse(own.getReconcileAfter(), settings.getReconcileAfter());
        Assert.isTrue(
                lease.toMillis() >= 100,
                "the lease of scope " + name + " is " + lease.toMillis()
                        + " ms. It must be at least 100 ms, and needs a unit, as in 30s");
        Assert.isTrue(!reconcileAfter.isNegative(), "reconcile-after cannot be negative");
        RetryPolicy retry = RetryPolicy.of(
                retry(own, DedupSettings.Retry::getTries),
                retry(own, DedupSettings.Retry::getBackOff),
                retry(own, DedupSettings.Retry::getFor));
        Assert.isTrue(
                spec.source() != null || own.getParallelism() == null,
                "dedup.scopes." + name + ".parallelism is for listeners. Calls run on their callers' threads");
        int parallelism = connections.parallelism(spec);
        return new ScopeContext(
                spec,
                store,
                new SendingTransaction(connections.transaction(spec), outbox, name, own.isOutbox()),
                // Without the outbox, the rollback of a copy that has run too would not take its sends back.
                own.isOutbox() && store.database().dialect().staysAborted(),
                results,
                locks,
                gate.new OfScope(name),
                lease,
                reconcileAfter,
                settings.getMaxHeld(),
                parallelism,
                retry,
                new ScopeStats(name),
                new OutageTracker(name, retry.laterWait(1, Duration.ofSeconds(1)), retry.timeOfAllTries()),
                new CrashMarks(store, name, retry, oneSuspect),
                new Rollbacks(),
                new UnreadableHere(),
                new FinishedJournals(store));
    }

    private <T> T retry(DedupSettings.PerScope own, Function<DedupSettings.Retry, @Nullable T> setting) {
        T value = setting.apply(own.getRetry());
        return value != null
                ? value
                : requireNonNull(setting.apply(settings.getRetry()), "A setting under dedup.retry is empty");
    }

    @Override
    public void relayThrough(Publisher publisher) {
        outbox.register(publisher);
    }

    public AfterCommitHooks hooks() {
        return connections.hooks;
    }

    public Results results() {
        return results;
    }

    @Override
    public void requireStorable(Type result) {
        Results.requireStorable(result);
    }

    public Outbox outbox() {
        return outbox;
    }

    @Override
    public DedupSettings settings() {
        return settings;
    }

    @Override
    public DataSource dataSource() {
        return store.database().dataSource();
    }

    @Override
    public PlatformTransactionManager transactionManager() {
        return transactionManager;
    }

    @Override
    public Optional<SharedLock> lock() {
        return redis().isPresent() ? Optional.of(locks) : Optional.empty();
    }

    public Optional<RedisClient> redis() {
        return Optional.ofNullable(locks.redis());
    }

    public Store store() {
        return store;
    }

    public Map<String, ScopeContext> scopes() {
        return Collections.unmodifiableMap(scopes);
    }

    /** Also tells the listener of the scopes that are open already. */
    public synchronized void addScopeListener(ScopeListener listener) {
        scopeListeners.add(listener);
        scopes.values().forEach(listener::opened);
    }

    /** Starts no more records or cases, and waits for nothing. */
    public void stopRecords() {
        gate.stopRecords();
    }

    public void pause() {
        gate.drain(scopes.values().stream()
                .map(ScopeContext::lease)
                .reduce(settings.getLease(), BinaryOperator.maxBy(Duration::compareTo)));
        scopes.values().forEach(scope -> scope.finishedJournals().delete());
        Optional.ofNullable(store.database().pool().reuse()).ifPresent(ConnectionReuse::giveAllBack);
        outbox.awaitIdle(LAST_SENDS);
        presence.leave();
    }

    public void resume() {
        gate.open();
    }

    public void close() {
        if (gate.isOpen()) {
            pause();
        }
        jobs.close();
        outbox.close();
        ofAdapters.values().forEach(Shared::close);
        redis().ifPresent(client -> client.close());
    }
}
