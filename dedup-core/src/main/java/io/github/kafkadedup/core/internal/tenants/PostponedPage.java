package io.github.kafkadedup.core.internal.tenants;

import static java.util.Objects.requireNonNullElse;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.store.PostponedTable.Row;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.Replay;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The first records of one queue, on their way into their tenant's database. They run as if they had just come from their topic. */
final class PostponedPage {
    /** Then the other queues get their turn. */
    static final Duration TIME = Duration.ofSeconds(2);

    private final ScopeSettings scope;
    private final Route route;
    private final Outages outages;
    private final List<Row> rows;
    private final boolean isFirst;
    private final BooleanSupplier hasHadNoSetback;
    private final long epoch;
    private final int mostTogether;
    private final @Nullable LookAhead look;
    private final Moment end = Moment.in(TIME);
    private final Set<UUID> settled = ConcurrentHashMap.newKeySet();
    private volatile boolean hasMetAnObstacle;

    /** Takes whether the queue has not run here just before, so that one of these may have killed a process. */
    PostponedPage(
            ScopeSettings scope,
            Route route,
            Outages outages,
            List<Row> rows,
            boolean isFirst,
            BooleanSupplier hasHadNoSetback) {
        this.scope = scope;
        this.route = route;
        this.outages = outages;
        this.rows = rows;
        this.isFirst = isFirst;
        this.hasHadNoSetback = hasHadNoSetback;
        epoch = route.engine.losses().rules().timeline().epoch();
        route.noteTopic(rows.get(0).position(), this.getClass());
        mostTogether = scope.recordSource().mostTogether(rows.get(0).position());
        look = mostTogether > 1
                ? null
                : route.engine.lookAhead(rows.stream()
                        .map(row -> operation(
                                row, new Key(row.key(), "", scope.spec().keySource())))
                        .toList());
    }

    private static Operation operation(Row row, Key key) {
        return Operation.ofRecord(key, Fingerprint.NONE, row.position(), row.order(), null, row::bytes)
                .with(Operation.Traits.NONE, row::recordKeyDigest)
                .ofTenant(row.queue().tenant());
    }

    /** Returns the records that must run one after another: each Kafka key's where the scope has lanes, and otherwise all. */
    Collection<List<Row>> chains() {
        return rows.stream()
                .collect(Collectors.groupingBy(
                        row -> scope.parallelism() > 1
                                ? requireNonNullElse(row.order(), row.hash())
                                : row.queue().hash(),
                        LinkedHashMap::new,
                        Collectors.toList()))
                .values();
    }

    void run(List<Row> chain) {
        boolean mayHaveKilled = isFirst;
        int together = mostTogether;
        for (int next = 0; next < chain.size() && goesOn(); ) {
            List<Outcome<Object>> outcomes = List.of();
            try {
                outcomes = hasHadNoSetback.getAsBoolean()
                        ? runFirst(chain.subList(next, Math.min(chain.size(), next + together)), mayHaveKilled)
                        : outcomes;
            } finally {
                if (outcomes.isEmpty() || !outcomes.stream().allMatch(Engine::isSettled)) {
                    hasMetAnObstacle = true;
                }
            }
            // Otherwise each record in front of one that spoils a batch would have all the others decoded again.
            together = Math.min(mostTogether, 2 * outcomes.size());
            for (Outcome<Object> outcome :
                    outcomes.stream().takeWhile(Engine::isSettled).toList()) {
                settled.add(chain.get(next++).hash());
                mayHaveKilled &= !(outcome instanceof Outcome.Ran);
            }
        }
    }

    private boolean goesOn() {
        return !hasMetAnObstacle && !(end.hasCome() && !settled.isEmpty()) && !TimeLimit.isExceededHere();
    }

    /** Returns the outcomes of one or more, up to the first that has not gone through. */
    private List<Outcome<Object>> runFirst(List<Row> some, boolean mayHaveKilled) {
        List<Row> whole =
                some.stream().takeWhile(row -> row.bytes().kept().hasBytes()).toList();
        List<Outcome<Object>> outcomes = new ArrayList<>();
        if (whole.size() > 1) {
            scope.recordSource()
                    .replayTogether(
                            whole.stream().map(Row::position).toList(),
                            whole.stream().map(Row::bytes).toList(),
                            (decoded, work) -> outcomes.addAll(runTogether(whole, decoded, work, mayHaveKilled)));
        }
        return outcomes.isEmpty() ? List.of(runAlone(some.get(0), mayHaveKilled)) : outcomes;
    }

    private List<Outcome<Object>> runTogether(
            List<Row> some, List<Operation> decoded, Work work, boolean mayHaveKilled) {
        List<Integer> indexes = IntStream.range(0, decoded.size())
                .takeWhile(i -> tenant().equals(decoded.get(i).tenant()))
                .boxed()
                .toList();
        List<Operation> operations = indexes.stream()
                .map(i -> decoded.get(i).with(some.get(i)::bytes))
                .toList();
        List<Outcome<Object>> all =
                operations.isEmpty() ? List.of() : deliver(operations, new PartOfWork(work, indexes, mayHaveKilled));
        List<Outcome<Object>> outcomes =
                new ArrayList<>(all.stream().takeWhile(Engine::isSettled).toList());
        int stop = outcomes.size();
        if (stop < all.size()) {
            outcomes.add(parkIfFailed(all.get(stop), () -> operations.get(stop)));
        }
        return outcomes;
    }

    private List<Outcome<Object>> deliver(List<Operation> operations, Work work) {
        return route.deliver(
                operations.size(),
                () -> look == null || look.isStale()
                        ? route.engine.deliver(operations, work)
                        : List.of(look.deliver(operations.get(0), work)));
    }

    private String tenant() {
        return rows.get(0).queue().tenant();
    }

    private Outcome<Object> runAlone(Row row, boolean mayHaveKilled) {

        AtomicReference<@Nullable Operation> reached = new AtomicReference<>();
        Outcome<Object> outcome = !row.bytes().kept().hasBytes()
                ? new Outcome.Failed<>(new NeedsPerson(
                        "Its topic no longer had it when it was postponed, and it could not be written out"))
                : scope.recordSource().replay(new Replay(scope.name(), row.position(), row.bytes(), (decoded, work) -> {
                    if (!tenant().equals(decoded.tenant())) {
                        return new Outcome.Failed<>(
                                new IllegalStateException("It names another tenant than when it was postponed"));
                    }
                    Operation operation = decoded.with(row::bytes);
                    reached.set(operation);
                    return deliver(List.of(operation), new PartOfWork(work, List.of(0), mayHaveKilled))
                            .get(0);
                }));
        return parkIfFailed(outcome, () -> requireNonNullElseGet(reached.get(), () -> unreadable(row)));
    }

    /** Early in an outage it stays, so that a short one opens few cases. */
    private Outcome<Object> parkIfFailed(Outcome<Object> outcome, Supplier<Operation> operation) {
        return outcome instanceof Outcome.Failed<Object> failed
                        && !scope.recordSource().asksToWait(failed.cause())
                        && outages.of(tenant()).phase() != Outage.Phase.WAITING
                ? route.engine.park(operation.get(), failed.cause())
                : outcome;
    }

    private Operation unreadable(Row row) {
        return row.bytes().kept().hasBytes()
                ? scope.recordSource()
                        .unreadable(row.position(), row.bytes(), row.queue().tenant())
                : operation(row, Key.none(scope.name(), row.position().toString(), "Unreadable"));
    }

    List<UUID> settled() {
        return List.copyOf(settled);
    }

    long lastStored() {
        return rows.stream().mapToLong(Row::stored).max().orElseThrow();
    }

    boolean hasMetAnObstacle() {
        return hasMetAnObstacle;
    }

    /** In another, their work may be among what the database has lost. */
    boolean isOfSameEpoch() {
        return route.engine.losses().rules().timeline().epoch() == epoch;
    }

    void close() {
        if (look != null) {
            look.close();
        }
    }
}
