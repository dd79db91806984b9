package io.github.kafkadedup.core.internal.tenants;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.store.PostponedTable.Queue;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.FailureStreak;
import io.github.kafkadedup.core.spi.threads.Lanes;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives a scope's postponed records to its lanes. The queues whose tenants can run take turns, a page at a time. */
public final class PostponedFeed implements Lanes.Feed {
    private static final Logger LOG = LoggerFactory.getLogger(PostponedFeed.class);
    private static final int MOST_READY = 1000;

    private final ScopeSettings scope;
    private final Routes routes;
    private final Outages outages;
    private final DeliveryGate gate;
    private final PostponedPages pages;

    // Each is ready, or has a page under way.
    private final Set<Queue> known = ConcurrentHashMap.newKeySet();
    private final Deque<Task> ready = new ConcurrentLinkedDeque<>();
    private final AtomicInteger lanes = new AtomicInteger();
    private final Map<TimeLimit, Runnable> running = new ConcurrentHashMap<>();
    private final FailureStreak failures = new FailureStreak();
    private UUID searchedUpTo = new UUID(0, 0);
    private Moment searchBegan = Moment.now();
    private volatile Moment nextSearch = Moment.now();

    private record Task(Route route, Runnable work) {}

    public PostponedFeed(ScopeSettings scope, Routes routes, Outages outages, DeliveryGate gate, PostponedPages pages) {
        this.scope = scope;
        this.routes = routes;
        this.outages = outages;
        this.gate = gate;
        this.pages = pages;
    }

    /** Looks for some more queues, and tells whether to go on at once. A search through many rests for longer than it took. */
    public boolean search() {
        if (!nextSearch.hasCome() || known.size() >= MOST_READY || !takesWork()) {
            return false;
        }
        searchBegan = searchedUpTo.equals(new UUID(0, 0)) ? Moment.now() : searchBegan;
        List<Queue> queues = pages.main().tables().postponed().queuesAfter(scope.name(), searchedUpTo);
        queues.forEach(queue -> offer(queue, routes.of(queue.tenant(), Duration.ZERO)));
        searchedUpTo = queues.isEmpty()
                ? new UUID(0, 0)
                : queues.get(queues.size() - 1).hash();
        if (queues.isEmpty()) {
            nextSearch = Moment.in(Collections.min(List.of(searchBegan.age().multipliedBy(5), Duration.ofSeconds(10))));
        }
        return !queues.isEmpty();
    }

    /** Takes a queue that has records. One that cannot run now is found again by a search. */
    void offer(Queue queue, Routes.Place place) {
        Route route = place.route();
        if (route != null) {
            route.attention.noteUse();
        }
        if (route != null && canRun(queue, route) && known.size() < MOST_READY && known.add(queue)) {
            add(new Task(route, () -> open(queue, route, true)));
        }
    }

    private boolean canRun(Queue queue, Route route) {
        return !route.attention.isAway()
                && outages.of(queue.tenant()).hasTurnForLiveRecord()
                && !pages.isResting(queue);
    }

    private void add(Task task) {
        ready.add(task);
        routes.main().engine.lanes().call();
    }

    private void open(Queue queue, Route route, boolean isFirst) {
        PostponedPage page = null;
        try {
            boolean isStillThere =
                    route.equals(routes.of(queue.tenant(), Duration.ZERO).route());
            page = isStillThere && canRun(queue, route) ? pages.take(queue, route, isFirst) : null;
        } finally {
            if (page == null) {
                known.remove(queue);
            }
        }
        if (page != null) {
            start(page, queue, route);
        }
    }

    private void start(PostponedPage page, Queue queue, Route route) {
        AtomicInteger left = new AtomicInteger(page.chains().size());
        page.chains()
                .forEach(chain -> add(new Task(route, () -> {
                    try {
                        page.run(chain);
                    } finally {
                        if (left.decrementAndGet() == 0) {
                            end(page, queue, route);
                        }
                    }
                })));
    }

    private void end(PostponedPage page, Queue queue, Route route) {
        boolean goesOn = false;
        try {
            goesOn = pages.end(page, queue, route);
            failures.ends();
        } finally {
            if (goesOn) {
                add(new Task(route, () -> open(queue, route, false)));
            } else {
                known.remove(queue);
            }
        }
    }

    private boolean takesWork() {
        return gate.takesWork() && scope.recordSource().isReady();
    }

    /** One database gets half of the lanes that the records of others need too. */
    private boolean hasRoom(Task task) {
        int most = scope.parallelism() > 1
                ? scope.parallelism() / 2
                : scope.recordSource().concurrency() + 1;
        return task.route().lanes.get() < most && (scope.parallelism() == 1 || lanes.get() < scope.parallelism() - 1);
    }

    @Override
    public boolean isReady() {
        return !ready.isEmpty() && takesWork() && ready.stream().anyMatch(this::hasRoom);
    }

    @Override
    public synchronized @Nullable Runnable next(Runnable abandon) {
        Task task =
                takesWork() ? ready.stream().filter(this::hasRoom).findFirst().orElse(null) : null;
        if (task == null) {
            return null;
        }
        ready.remove(task);
        lanes.incrementAndGet();
        task.route().lanes.incrementAndGet();
        return () -> run(task, abandon);
    }

    /** Gives up on the lanes that hang, so that other queues get them. It never waits itself. */
    public void enforceTimeLimits(Scheduler scheduler) {
        running.forEach((limit, abandon) -> {
            if (limit.isDue()) {
                scheduler.tryToRun(() -> {
                    if (limit.enforce()) {
                        running.remove(limit);
                        abandon.run();
                    }
                });
            }
        });
    }

    private void leave(Task task) {
        task.route().lanes.decrementAndGet();
        lanes.decrementAndGet();
    }

    private void run(Task task, Runnable abandon) {
        TimeLimit limit = new TimeLimit(scope.timeLimit(false).plus(PostponedPage.TIME));
        running.put(limit, () -> {
            leave(task);
            abandon.run();
        });
        try (limit) {
            task.work().run();
        } catch (RuntimeException | Error e) {
            if (!(e instanceof LostRace) && failures.begins(Failures.outline(e)) && gate.takesWork()) {
                LOG.warn(
                        "Scope {}: postponed records could not be run, and will be tried again: {}",
                        scope.name(),
                        failures.last());
            }
        } finally {
            if (!limit.isExceeded()) {
                running.remove(limit);
                leave(task);
            }
        }
    }
}
