package io.github.kafkadedup.core.internal.tenants;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.ScopeStats;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.store.PostponedTable.Queue;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.transaction.TenantAway;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What becomes of one tenant's live records. None waits in its partition for a reason of its tenant's: one that fails is parked at
 * once, and one that cannot run now is postponed.
 *
 * @param topics a token for each topic, which is another whenever the source wants its id stored
 */
public record TenantDeliveries(
        ScopeSettings scope,
        Routes routes,
        Postponing postponing,
        PostponedFeed feed,
        Outages outages,
        ScopeStats stats,
        Map<String, Object> topics) {
    /** These are in the way of every tenant. */
    private static final Set<Obstacle> OF_ALL = EnumSet.of(Obstacle.STOPPING, Obstacle.LOCK_AWAY, Obstacle.SOURCE_AWAY);

    /** How records go into a database. */
    interface Way {
        List<Outcome<Object>> into(Route route, List<Operation> records, Work work);
    }

    /** Takes what tells whether a record stands behind postponed ones, and what hears of each queue that gets more. */
    List<Outcome<Object>> deliver(
            List<Operation> records,
            Work work,
            Routes.Place place,
            Predicate<Operation> standsBehindOthers,
            Consumer<Queue> onPostponed,
            Way way) {
        List<Outcome<Object>> outcomes = new ArrayList<>();
        try {
            boolean isBehind = Store.retrying(() -> records.stream().anyMatch(standsBehindOthers));
            if (records.stream().anyMatch(postponing::isBehindALoss)) {
                outcomes.add(new Outcome.Deferred<>(Obstacle.BUSY));
            } else {
                Wait wait = isBehind ? new Wait("", false) : run(records, work, place, way, outcomes);
                if (wait != null) {
                    postpone(records.subList(outcomes.size(), records.size()), place, wait, outcomes)
                            .forEach(onPostponed);
                }
            }
        } catch (LostRace | InboxException | SourceAway e) {
            outcomes.add(new Outcome.Deferred<>(routes.main().engine.obstacle(e)));
        }
        outcomes.addAll(Collections.nCopies(records.size() - outcomes.size(), new Outcome.Deferred<>(Obstacle.BEHIND)));
        return outcomes;
    }

    /** Why records are postponed, or the empty text where that is no news, and whether the first has begun and rolled back. */
    private record Wait(String why, boolean hasBegun) {}

    /** Adds the outcomes of the first records. Returns null unless the others are to be postponed. */
    private @Nullable Wait run(
            List<Operation> records, Work work, Routes.Place place, Way way, List<Outcome<Object>> outcomes) {
        Route route = place.route();
        String tenant = records.get(0).tenant();
        if (route == null || (tenant != null && route.isSlowAmong(routes.all()))) {
            return new Wait(route == null ? place.problem() : "Their database is much slower than the others", false);
        }
        while (outcomes.size() < records.size()) {
            // A probe may hang, so it is made on another thread.
            if (tenant != null && outages.of(tenant).isOn()) {
                return new Wait("They have an outage", false);
            }
            int from = outcomes.size();
            List<Operation> rest = records.subList(from, records.size());
            PartOfWork part = new PartOfWork(
                    work, IntStream.range(from, records.size()).boxed().toList(), false);
            rest.forEach(each -> route.noteTopic(
                    each.recordPosition(),
                    topics.getOrDefault(each.recordPosition().topic(), "")));
            List<Outcome<Object>> results = route.deliver(rest.size(), () -> way.into(route, rest, part));
            results.stream().takeWhile(Engine::isSettled).forEach(outcomes::add);
            int stop = outcomes.size() - from;
            if (stop < rest.size()) {
                Outcome<Object> outcome = parkIfFailed(route, rest.get(stop), results.get(stop));
                if (tenant != null
                        && outcome instanceof Outcome.Deferred<Object> later
                        && !OF_ALL.contains(later.obstacle())
                        && !isMainAway(route, later)) {
                    return new Wait(
                            later.obstacle() == Obstacle.BUSY ? "" : "The obstacle is " + later.obstacle(),
                            part.hasBegun);
                }
                outcomes.add(outcome);
                if (!Engine.isSettled(outcome)) {
                    return null;
                }
                // The work may have changed the payloads behind the one that failed. Postponed, they are read anew.
                if (tenant != null
                        && work.takesBatches()
                        && !IntStream.range(stop + 1, rest.size()).allMatch(part::canRunAgain)) {
                    return new Wait("", false);
                }
            }
        }
        return null;
    }

    private boolean isMainAway(Route route, Outcome<Object> outcome) {
        return route.equals(routes.main()) && ScopeEngine.showsLostConnection(outcome);
    }

    private Outcome<Object> parkIfFailed(Route route, Operation record, Outcome<Object> outcome) {
        if (!(outcome instanceof Outcome.Failed<Object> failed)
                || scope.recordSource().asksToWait(failed.cause())) {
            return outcome;
        }
        Outcome<Object> parked = route.engine.park(record, failed.cause());
        return parked instanceof Outcome.Parked<Object> opened
                ? new Outcome.Parked<>(opened.reason(), failed.cause())
                : parked;
    }

    /** The outcome of work that has begun has a cause, so that a Kafka transaction aborts what it has sent. */
    private List<Queue> postpone(
            List<Operation> records, Routes.Place place, Wait wait, List<Outcome<Object>> outcomes) {
        postponing.store(records, place.database(), wait.why());
        records.forEach(stats::notePostponed);
        outcomes.addAll(Collections.nCopies(
                records.size(),
                new Outcome.Parked<>(Reason.HELD, wait.hasBegun() ? new TenantAway(wait.why(), null) : null)));
        List<Queue> queues =
                records.stream().map(postponing::queueOf).distinct().toList();
        queues.forEach(queue -> feed.offer(queue, place));
        return queues;
    }
}
