package io.github.kafkadedup.core.internal.tenants;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.attempt.BatchCursor;
import io.github.kafkadedup.core.internal.cases.Forwarding;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.loss.TenantStamps;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.transaction.TenantAway;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Losses;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Lanes;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The engine of a scope with tenants. It sorts operations by tenant, and each tenant's go to the engine of its database. */
public final class TenantEngine implements Engine {
    private static final Duration FOR_A_CALLER = Duration.ofSeconds(10);

    private final Routes routes;
    private final ScopeEngine main;
    private final @Nullable TenantDeliveries records;
    private final Losses losses;
    private final AtomicLong parkedApart = new AtomicLong();

    /** Takes null for a scope of calls, whose callers do the waiting. */
    public TenantEngine(Routes routes, @Nullable TenantDeliveries records, TenantStamps stamps) {
        this.routes = routes;
        this.main = routes.main().engine;
        this.records = records;
        this.losses = records == null ? main.losses() : new TenantLosses(routes, stamps, records.postponing());
    }

    @Override
    public List<Outcome<Object>> deliver(List<Operation> operations, Work work) {
        if (records == null) {
            Route route = routes.of(operations.get(0).tenant(), FOR_A_CALLER).route();
            return route == null
                    ? List.of(new Outcome.Deferred<>(Outcome.Obstacle.TENANT_AWAY))
                    : route.deliver(1, () -> route.engine.deliver(operations, work));
        }
        Map<Optional<String>, List<Integer>> byTenant = IntStream.range(0, operations.size())
                .boxed()
                .collect(Collectors.groupingBy(
                        index -> Optional.ofNullable(operations.get(index).tenant()),
                        LinkedHashMap::new,
                        Collectors.toList()));
        BatchCursor cursor = new BatchCursor(operations.size());
        TenantLook look = new TenantLook(records, operations, Engine::lookAhead, () -> false);
        for (List<Integer> ofTenant : byTenant.values()) {
            List<Integer> indexes = ofTenant.stream()
                    .filter(index -> !cursor.isStoppedAt(index))
                    .toList();
            List<Outcome<Object>> outcomes = indexes.isEmpty()
                    ? List.of()
                    : look.deliver(
                            indexes.stream().map(operations::get).toList(),
                            new PartOfWork(work, indexes, false),
                            (route, some, part) -> route.engine.deliver(some, part));
            IntStream.range(0, indexes.size()).forEach(i -> cursor.decide(indexes.get(i), outcomes.get(i)));
        }
        return cursor.outcomes();
    }

    @Override
    public LookAhead lookAhead(List<Operation> operations) {
        long before = parkedApart.get();
        return new TenantLook(
                requireNonNull(records), operations, Engine::lookAhead, () -> parkedApart.get() != before);
    }

    @Override
    public LookAhead lookAheadOfLanes(List<Operation> operations, UUID lockOwner) {
        return new TenantLook(
                requireNonNull(records),
                operations,
                (engine, some) -> engine.lookAheadOfLanes(some, lockOwner),
                () -> false);
    }

    /** A record that is postponed instead will fail again when its turn comes, and is parked then. */
    @Override
    public Outcome<Object> park(Operation operation, Throwable failure) {
        parkedApart.incrementAndGet();
        return new TenantLook(requireNonNull(records), List.of(), Engine::lookAhead, () -> false)
                .deliver(
                        List.of(operation),
                        indexes -> null,
                        (route, some, part) -> List.of(route.engine.park(operation, failure)))
                .get(0);
    }

    @Override
    public void noteTopic(Position position) {
        requireNonNull(records).topics().put(position.topic(), new Object());
    }

    @Override
    public Optional<KeyStatus> status(@Nullable String tenant, UUID key) {
        Routes.Place place = routes.of(tenant, FOR_A_CALLER);
        if (place.route() == null) {
            throw new InboxException(new TenantAway(place.problem(), null));
        }
        return place.route().engine.status(tenant, key);
    }

    /** As {@link Forwarding#unlessHere}, for a case in the given database. */
    public @Nullable Outcome<Object> forward(Route here, StoredCase taken, Operation decoded, Work work) {
        String tenant = decoded.tenant();
        if (tenant == null) {
            return new Outcome.Failed<>(new NeedsPerson(
                    "It cannot run without a tenant. " + decoded.key().label()));
        }
        boolean isHere = here.equals(routes.of(tenant, Duration.ZERO).route());
        if (tenant.equals(taken.view().tenant()) || isHere) {
            // It goes with its tenant's move.
            return isHere && !here.engine.hasMoved(tenant)
                    ? null
                    : new Outcome.Deferred<>(Outcome.Obstacle.TENANT_AWAY);
        }
        if (taken.reason() == Reason.UNKNOWN) {
            return new Outcome.Failed<>(
                    new NeedsPerson("The doubt is not in the database of the tenant that its record names"));
        }
        // It could not be read when it was parked, or a person has given it this tenant.
        Outcome<Object> there = deliver(decoded, work);
        return Engine.isSettled(there) ? new Outcome.Duplicate<>(null, false) : there;
    }

    @Override
    public Action action() {
        return main.action();
    }

    @Override
    public RetryPolicy retryPolicy() {
        return main.retryPolicy();
    }

    @Override
    public Outage outage() {
        return main.outage();
    }

    @Override
    public Losses losses() {
        return losses;
    }

    @Override
    public Lanes lanes() {
        return main.lanes();
    }

    @Override
    public int parallelism() {
        return main.parallelism();
    }
}
