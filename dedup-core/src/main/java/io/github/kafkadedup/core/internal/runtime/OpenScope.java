package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.ScopeStats;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.loss.TenantStamps;
import io.github.kafkadedup.core.internal.rules.CommitOrder;
import io.github.kafkadedup.core.internal.store.Overview;
import io.github.kafkadedup.core.internal.tenants.Attention;
import io.github.kafkadedup.core.internal.tenants.PostponedFeed;
import io.github.kafkadedup.core.internal.tenants.PostponedPages;
import io.github.kafkadedup.core.internal.tenants.Postponing;
import io.github.kafkadedup.core.internal.tenants.Route;
import io.github.kafkadedup.core.internal.tenants.Routes;
import io.github.kafkadedup.core.internal.tenants.TenantDeliveries;
import io.github.kafkadedup.core.internal.tenants.TenantEngine;
import io.github.kafkadedup.core.internal.transaction.DataAccess;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One scope in this instance. It is open in the main database and, if it has tenants, in each of theirs. */
public final class OpenScope {
    private final ScopeParts parts;
    private final ScopeRegistration registration;
    private final ScopeInInbox main;
    private final Map<ScopeInInbox, Route> ofTenants = new ConcurrentHashMap<>();
    private final Routes routes;
    private final TenantStamps stamps;
    private final TenantEngine tenants;

    /** Opens it in the main database. A scope that fails to open leaves nothing behind. */
    OpenScope(
            ScopeParts parts,
            ScopeRegistration registration,
            InboxJobs mainJobs,
            DataAccess access,
            BiConsumer<String, Duration> awaitOpening) {
        this.parts = parts;
        this.registration = registration;
        main = register(mainJobs.inbox(), null);
        Route route = new Route(main.store().database(), main.engine(), Attention.OF_MAIN);
        routes = new Routes(access.tenants(), route, awaitOpening);
        stamps = new TenantStamps(settings(), main.store(), main.losses(), main.witnesses());
        TenantDeliveries records = settings().hasTenants() && settings().source() != null ? records() : null;
        tenants = new TenantEngine(routes, records, stamps);
        List<Routine> routines = new ArrayList<>(routinesOf(main, route));
        if (records != null) {
            parts.lanes().add(records.feed());
            routines.add(Routine.when(
                    due -> due.contains(Overview.Job.POSTPONED), Scheduler.Pool.SWEEPS, records.feed()::search));
            routines.add(Routine.every(
                    InboxJobs.SCAN,
                    Scheduler.Pool.INTERRUPTS,
                    () -> records.feed().enforceTimeLimits(parts.shared().scheduler())));
        }
        mainJobs.add(main, routines);
    }

    private TenantDeliveries records() {
        var pages = new PostponedPages(settings(), main.store(), main.losses(), stamps, outages());
        return new TenantDeliveries(
                settings(),
                routes,
                new Postponing(name(), main.store(), main.losses(), main.witnesses()),
                new PostponedFeed(settings(), routes, outages(), gate(), pages),
                outages(),
                stats(),
                new ConcurrentHashMap<>());
    }

    private ScopeInInbox register(Inbox inbox, @Nullable ScopeInInbox inMain) {
        ScopeSettings scope = settings();
        if (scope.effects() != Effects.TRANSACTIONAL) {
            inbox.store().leasedWrites().connection().reserve();
        }
        registration.storeIn(inbox.store());
        CommitOrder order = CommitOrder.of(
                scope.effects(),
                scope.source() != null,
                scope.storesSends(),
                inbox.database().dialect().showsEachEnd());
        return new ScopeInInbox(parts, order, inbox, inMain);
    }

    private List<Routine> routinesOf(ScopeInInbox scope, Route route) {
        if (settings().hasTenants()) {
            scope.forwardThrough((taken, decoded, work) -> tenants.forward(route, taken, decoded, work));
        }
        return scope.routines(registration.retention(), registration.window());
    }

    /** Opens it in a tenant's database. */
    ScopeInInbox openIn(InboxJobs jobs, Attention attention) {
        jobs.inbox().transactions().fit(settings().action(), 1);
        ScopeInInbox scope = register(jobs.inbox(), main);
        Route route = new Route(jobs.inbox().database(), scope.engine(), attention);
        jobs.add(scope, routinesOf(scope, route));
        ofTenants.put(scope, route);
        routes.add(route);
        return scope;
    }

    /** Called when its database is no longer listed. */
    void close(ScopeInInbox scope) {
        Optional.ofNullable(ofTenants.remove(scope)).ifPresent(routes::remove);
        scope.close();
        stamps.take(scope.losses());
    }

    /** Returns it in each database, the main one first. */
    Stream<ScopeInInbox> inEachInbox() {
        return Stream.concat(Stream.of(main), ofTenants.keySet().stream());
    }

    /** Returns the watches on those of its databases that have had a loss, by the database's name, which is empty for the main one. */
    public Map<String, LossWatch> losses() {
        return inEachInbox()
                .filter(scope -> scope.losses().ageOfLoss().isPresent())
                .collect(Collectors.toMap(
                        scope -> requireNonNullElse(scope.store().database().name(), ""),
                        ScopeInInbox::losses,
                        (old, anew) -> anew,
                        TreeMap::new));
    }

    public String name() {
        return settings().name();
    }

    public ScopeSettings settings() {
        return parts.settings();
    }

    public Engine engine() {
        return settings().hasTenants() ? tenants : main.engine();
    }

    public ScopeStats stats() {
        return parts.stats();
    }

    public Outages outages() {
        return parts.outages();
    }

    DeliveryGate gate() {
        return parts.gate();
    }
}
