package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.local.DeliveryGate.Intake;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.purge.Retention;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.transaction.AfterCommitHooks;
import io.github.kafkadedup.core.internal.transaction.DataAccess;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.ScopeSpec;
import io.github.kafkadedup.core.spi.SharedLock;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.Scheduler.Pool;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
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
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BinaryOperator;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.transaction.PlatformTransactionManager;

/** One deduplicator: its open scopes, their inbox, and the threads and the lock above that. */
public final class Engines implements EngineRegistry {
    private static final Logger LOG = LoggerFactory.getLogger(Engines.class);
    private static final Duration LAST_SENDS = Duration.ofSeconds(5);

    private final DedupSettings settings;
    private final @Nullable String application;
    private final Scheduler scheduler = new Scheduler();
    private final AfterCommitHooks hooks = new AfterCommitHooks();
    private final AtomicReference<Intake> intake = new AtomicReference<>(Intake.ALL);
    private final Map<String, OpenScope> scopes = new ConcurrentSkipListMap<>();
    private final List<ScopeListener> scopeListeners = new ArrayList<>();
    private final Map<Class<?>, Shared> ofAdapters = new ConcurrentHashMap<>();
    private final SharedParts shared;
    private final ApplicationData data;
    private final DataAccess access;
    private final InboxOpener opener;
    private final TenantDatabases databases;
    private final Inbox inbox;
    private final Presence presence;
    private final InboxJobs jobs;
    private final ScopesWithoutListener withoutListener;

    /** Hears of the scopes as they come and go. */
    public interface ScopeListener {
        void opened(OpenScope scope);

        void closed(OpenScope scope);
    }

    public Engines(
            DataSource dataSource,
            DedupSettings settings,
            @Nullable String application,
            List<PlatformTransactionManager> transactionManagers,
            @Nullable RedisClient given,
            @Nullable Object jsonMapper,
            @Nullable Tenants tenants) {
        this.settings = settings;
        this.application = application;
        StartUpChecks.check(settings, given != null);
        DedupSettings.Lock lock = settings.getLock();
        Locks locks = new Locks(
                lock.getType() == DedupSettings.LockType.NONE ? null : given,
                lock.getTtl(),
                lock.getOnOutage() == DedupSettings.OnOutage.DEFER);
        shared = new SharedParts(
                scheduler, SteadyClock.SYSTEM, locks, new Results(jsonMapper), intake::get, new Semaphore(1));
        data = new ApplicationData(settings, tenants);
        Database database =
                Database.open(data.mainDatabase(dataSource), settings.getJdbc().getSchema(), scheduler);
        access = data.access(transactionManagers, dataSource, hooks);
        opener = new InboxOpener(settings, access, application, shared, scopes);
        jobs = opener.open(database, this::routines);
        inbox = jobs.inbox();
        presence = new Presence(inbox.store(), scopes, this::isOpen);
        redis().ifPresent(RedisClient::connect);
        databases = new TenantDatabases(tenants, opener);
        jobs.setStarted(true);
        withoutListener =
                new ScopesWithoutListener(inbox, databases, application, scopes::containsKey, settings.getLease());
        scheduler
                .jobApart("the scopes without a listener", Scheduler.once(this::lookForListeners))
                .every(ScopesWithoutListener.BETWEEN_LOOKS);
    }

    private void lookForListeners() {
        if (isOpen()) {
            withoutListener.look();
        }
    }

    private List<Routine> routines(InboxJobs ofMain) {
        List<Routine> routines = new ArrayList<>(List.of(
                Routine.when(due -> presence.isDue(), Pool.SWEEPS, Scheduler.once(() -> presence.update())),
                Routine.every(InboxJobs.SCAN, Pool.SCAN, () -> {
                    // First, since the scan's statement may fail or wait.
                    ofMain.startOwnWork();
                    ofMain.scan();
                })));
        redis().ifPresent(redis -> routines.add(Routine.every(InboxJobs.SCAN, Pool.SWEEPS, redis::probe)));
        return routines;
    }

    public static Engines of(Owner deduplicator) {
        return (Engines) EngineRegistry.of(deduplicator);
    }

    private boolean isOpen() {
        return intake.get() != Intake.NOTHING;
    }

    @Override
    public synchronized Engine attach(ScopeSpec spec) {
        Action action = spec.action();
        OpenScope taken = scopes.get(action.name());
        if (taken != null) {
            throw new IllegalArgumentException("the scope " + action.name() + " already belongs to "
                    + taken.settings().action().owner() + ". Give each business action a scope of its own");
        }
        DedupSettings.PerScope own = settings.scope(action.name());
        if (!spec.hasTenants()) {
            data.requireNoTenants(access);
        }
        // With several databases, each bounds the work on its own connections.
        boolean spreads = spec.hasTenants() && !databases.byName().isEmpty();
        ScopeSettings checked = ScopeSettings.of(
                spec,
                settings,
                wanted -> spreads ? wanted : inbox.transactions().fit(action, wanted));
        Retention retention = new Retention(requireNonNullElse(own.getRetention(), settings.getRetention()), spec);
        Optional<Duration> window = retention.current();
        presence.announce(action.name());
        OpenScope scope = new OpenScope(
                ScopeParts.of(checked, shared, inbox.database().pool()),
                new ScopeRegistration(spec, application, own, retention, window),
                jobs,
                access,
                databases::awaitOpening);
        scopes.put(action.name(), scope);
        databases.visitUrgent();
        scopeListeners.forEach(listener -> listener.opened(scope));
        LOG.info(
                "Scope {} guards {}: effects {}, key {}, database {}, lock {}, retention {}",
                action.name(),
                action.owner(),
                action.effects(),
                spec.keyDefinition(),
                inbox.database().product(),
                redis().isPresent() ? "redis" : "none",
                Retention.describe(window));
        return scope.engine();
    }

    @Override
    public void detach(Engine engine) {
        OpenScope scope = requireNonNull(scopes.get(engine.action().name()));
        // A shutdown has waited already, and must not wait again for each scope.
        boolean isShuttingDown = !isOpen();
        scope.gate().close();
        engine.lanes().close();
        scope.gate()
                .awaitEmpty(Moment.in(
                        isShuttingDown ? Duration.ZERO : scope.settings().lease()));
        synchronized (this) {
            scopes.remove(scope.name());
            scopeListeners.forEach(listener -> listener.closed(scope));
        }
        if (!isShuttingDown) {
            scope.inEachInbox().forEach(ScopeInInbox::writeWhatIsLeft);
            presence.leave(scheduler);
            LOG.info("Scope {} is closed", scope.name());
        }
    }

    @Override
    public <T extends Shared> T shared(Class<T> type, Supplier<T> maker) {
        return type.cast(ofAdapters.computeIfAbsent(type, unused -> maker.get()));
    }

    @Override
    public void relayThrough(Publisher publisher) {
        inbox.outbox().register(publisher);
        opener.noteProducer(publisher);
        databases.inboxes().forEach(opener::register);
    }

    public AfterCommitHooks hooks() {
        return hooks;
    }

    public Results results() {
        return shared.results();
    }

    @Override
    public void requireStorable(Type result) {
        Results.requireStorable(result);
    }

    @Override
    public DedupSettings settings() {
        return settings;
    }

    @Override
    public Scheduler scheduler() {
        return scheduler;
    }

    @Override
    public DataSource dataSource() {
        return access.dataSource();
    }

    @Override
    public PlatformTransactionManager transactionManager() {
        return access.manager();
    }

    @Override
    public Optional<SharedLock> lock() {
        return redis().isPresent() ? Optional.of(shared.locks()) : Optional.empty();
    }

    public Optional<RedisClient> redis() {
        return Optional.ofNullable(shared.locks().redis());
    }

    public Inbox inbox() {
        return inbox;
    }

    public TenantDatabases databases() {
        return databases;
    }

    public ScopesWithoutListener withoutListener() {
        return withoutListener;
    }

    public Map<String, OpenScope> scopes() {
        return Collections.unmodifiableMap(scopes);
    }

    /** Also tells the listener of the scopes that are open already. */
    public synchronized void addScopeListener(ScopeListener listener) {
        scopeListeners.add(listener);
        scopes.values().forEach(listener::opened);
    }

    /** Starts no more records or cases, and waits for nothing. */
    public void stopRecords() {
        intake.compareAndSet(Intake.ALL, Intake.CALLS_ONLY);
    }

    public void pause() {
        intake.set(Intake.NOTHING);
        Moment end = Moment.in(scopes.values().stream()
                .map(scope -> scope.settings().lease())
                .reduce(settings.getLease(), BinaryOperator.maxBy(Duration::compareTo)));
        scopes.values().forEach(scope -> scope.gate().awaitEmpty(end));
        scopes.values().stream().flatMap(OpenScope::inEachInbox).forEach(ScopeInInbox::deleteFinishedJournals);
        inbox.transactions().releaseIdle();
        Moment lastSends = Moment.in(LAST_SENDS);
        Stream.concat(Stream.of(inbox), databases.inboxes())
                .forEach(each -> each.outbox().awaitIdle(lastSends.left()));
        presence.leave(scheduler);
    }

    public void resume() {
        intake.set(Intake.ALL);
    }

    public void close() {
        if (isOpen()) {
            pause();
        }
        scheduler.close();
        scopes.values().forEach(scope -> scope.engine().lanes().close());
        databases.byName().values().forEach(TenantDatabase::close);
        inbox.outbox().close();
        ofAdapters.values().forEach(Shared::close);
        redis().ifPresent(client -> client.close());
    }
}
