package io.github.kafkadedup.core.internal.tenants;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.store.PostponedTable.Queue;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiFunction;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** One poll's look at each database that its tenants are in, taken when the first of its records comes up. Lanes may share it. */
final class TenantLook implements LookAhead {
    private static final Duration FOR_A_NEW_DATABASE = Duration.ofSeconds(1);

    private final TenantDeliveries deliveries;
    private final List<Operation> expected;
    private final BiFunction<Engine, List<Operation>, LookAhead> looking;
    private final BooleanSupplier missesARecord;
    private final Map<Optional<String>, Routes.Place> places = new ConcurrentHashMap<>();
    private final Map<Route, Supplier<LookAhead>> looks = new ConcurrentHashMap<>();
    private final List<LookAhead> taken = new CopyOnWriteArrayList<>();
    private final Map<Queue, Boolean> hasRecords = new ConcurrentHashMap<>();

    /** Takes what looks at one database, and what tells whether a record has been postponed apart from its delivery. */
    TenantLook(
            TenantDeliveries deliveries,
            List<Operation> expected,
            BiFunction<Engine, List<Operation>, LookAhead> looking,
            BooleanSupplier missesARecord) {
        this.deliveries = deliveries;
        this.expected = expected;
        this.looking = looking;
        this.missesARecord = missesARecord;
    }

    private Routes.Place place(@Nullable String tenant, Duration patience) {
        Routes.Place known = places.get(Optional.ofNullable(tenant));
        Routes.Place place = known != null && (known.route() != null || patience.isZero())
                ? known
                : deliveries.routes().of(tenant, patience);
        places.put(Optional.ofNullable(tenant), place);
        return place;
    }

    private boolean standsBehindOthers(Operation record) {
        Postponing postponing = deliveries.postponing();
        if (record.tenant() == null || !postponing.mayHaveAny()) {
            return false;
        }
        Queue own = postponing.queueOf(record);
        if (!hasRecords.containsKey(own)) {
            Set<Queue> unknown = Stream.concat(Stream.of(record), expected.stream())
                    .filter(each -> each.tenant() != null)
                    .map(postponing::queueOf)
                    .filter(queue -> !hasRecords.containsKey(queue))
                    .collect(Collectors.toSet());
            Set<Queue> found = postponing.withRecords(unknown);
            unknown.forEach(queue -> hasRecords.merge(queue, found.contains(queue), Boolean::logicalOr));
        }
        return hasRecords.getOrDefault(own, true);
    }

    private LookAhead lookAt(Route route) {
        return looks.computeIfAbsent(
                        route,
                        unused -> SingletonSupplier.of(() -> {
                            // The lock of a record that goes behind others would keep it from running there.
                            LookAhead look = looking.apply(
                                    route.engine,
                                    expected.stream()
                                            .filter(each -> route.equals(place(each.tenant(), Duration.ZERO)
                                                    .route()))
                                            .filter(each -> hasRecords.isEmpty()
                                                    || each.tenant() == null
                                                    || !hasRecords.getOrDefault(
                                                            deliveries
                                                                    .postponing()
                                                                    .queueOf(each),
                                                            false))
                                            .toList());
                            taken.add(look);
                            return look;
                        }))
                .get();
    }

    @Override
    public Outcome<Object> deliver(Operation operation, Work work) {
        return deliver(
                        List.of(operation),
                        work,
                        (route, some, part) -> List.of(lookAt(route).deliver(some.get(0), part)))
                .get(0);
    }

    /** Takes records of one tenant, and the way in which they go into a database. */
    List<Outcome<Object>> deliver(List<Operation> records, Work work, TenantDeliveries.Way way) {
        return deliveries.deliver(
                records,
                work,
                place(records.get(0).tenant(), FOR_A_NEW_DATABASE),
                this::standsBehindOthers,
                postponed -> hasRecords.put(postponed, true),
                way);
    }

    @Override
    public boolean isStale() {
        return missesARecord.getAsBoolean() || taken.stream().anyMatch(LookAhead::isStale);
    }

    @Override
    public void close() {
        taken.forEach(LookAhead::close);
    }
}
