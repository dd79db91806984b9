package io.github.kafkadedup.kafka.internal.lanes;

import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The waiting records by key, and which key's turn is next: the one whose first record is oldest, since that keeps an
 * offset from being committed. It is not for several threads at once.
 */
final class KeyQueues {
    private static final int WIDEST_LOOK = 500;
    private static final int MOST_OF_ONE_KEY = 100;

    private final Function<List<Operation>, LookAhead> inbox;
    private final Map<Object, KeyQueue> keys = new HashMap<>();
    private final PriorityQueue<KeyQueue> ready =
            new PriorityQueue<>(Comparator.comparingLong((KeyQueue key) -> key.arrivalOfFirst));
    private final Set<KeyQueue> readyWithoutLook = new LinkedHashSet<>();
    private final List<KeyQueue> paused = new ArrayList<>();
    private final List<SharedLook> toRelease = new ArrayList<>();
    private long arrivals;

    private record Waiting(LaneTask task, long arrival) {}

    /** One key's records. It is running, ready or paused, or else waits out a failure. */
    static final class KeyQueue {
        private final Object id;
        private final Deque<Waiting> records = new ArrayDeque<>(2);
        private long arrivalOfFirst;
        private boolean running;
        private @Nullable SharedLook look;
        private int covered;

        private KeyQueue(Object id) {
            this.id = id;
        }
    }

    /** A record that a lane has taken. */
    record Turn(KeyQueue key, LaneTask task, SharedLook look) {}

    KeyQueues(Function<List<Operation>, LookAhead> inbox) {
        this.inbox = inbox;
    }

    void add(LaneTask task) {
        KeyQueue key = keys.computeIfAbsent(task.key(), KeyQueue::new);
        key.records.add(new Waiting(task, arrivals++));
        if (key.records.size() == 1) {
            makeReady(key);
        }
    }

    /** Also ends a key's wait after a failure, unless its records have been dropped meanwhile. */
    void makeReady(KeyQueue key) {
        if (key.records.isEmpty()) {
            return;
        }
        key.arrivalOfFirst = key.records.element().arrival();
        ready.add(key);
        if (key.look == null) {
            readyWithoutLook.add(key);
        }
    }

    int ready() {
        return ready.size();
    }

    @Nullable
    Turn take() {
        for (KeyQueue key = ready.poll(); key != null; key = ready.poll()) {
            readyWithoutLook.remove(key);
            LaneTask task = key.records.element().task();
            if (task.backlog().isPaused()) {
                paused.add(key);
                continue;
            }
            key.running = true;
            SharedLook look = key.look;
            return new Turn(key, task, look != null && !look.isStale() ? look : newLook(key));
        }
        return null;
    }

    private SharedLook newLook(KeyQueue first) {
        SharedLook look = new SharedLook(inbox);
        cover(first, look);
        for (Iterator<KeyQueue> others = readyWithoutLook.iterator();
                others.hasNext() && look.size() < WIDEST_LOOK;
                others.remove()) {
            cover(others.next(), look);
        }
        return look;
    }

    private void cover(KeyQueue key, SharedLook look) {
        forgetLook(key);
        key.look = look;
        key.covered = Math.min(MOST_OF_ONE_KEY, key.records.size());
        look.cover(key.records.stream().limit(key.covered).map(Waiting::task).toList());
    }

    private void forgetLook(KeyQueue key) {
        if (key.look != null) {
            toRelease.add(key.look);
            key.look = null;
        }
    }

    /** Tells whether the key now waits, until it is {@linkplain #makeReady made ready}. */
    boolean end(Turn turn, LaneTask.End end) {
        KeyQueue key = turn.key();
        key.running = false;
        if (end.kind() != LaneTask.Kind.DONE || --key.covered == 0) {
            forgetLook(key);
        }
        if (end.isSettled()) {
            turn.task().backlog().settle(turn.task());
        } else if (!turn.task().backlog().isDropped()) {
            return true;
        }
        key.records.remove();
        if (key.records.isEmpty()) {
            keys.remove(key.id);
        }
        makeReady(key);
        return false;
    }

    void resumePaused() {
        paused.forEach(this::makeReady);
        paused.clear();
    }

    /** A record that is running keeps its place, so that it is not overtaken if its partition comes back. */
    void removeDropped() {
        for (KeyQueue key : keys.values()) {
            Waiting running = key.running ? key.records.remove() : null;
            boolean removed =
                    key.records.removeIf(waiting -> waiting.task().backlog().isDropped());
            if (running != null) {
                key.records.addFirst(running);
            }
            if (removed) {
                key.covered = 1;
            }
            if (removed && !key.running) {
                forgetLook(key);
            }
        }
        keys.values().removeIf(key -> key.records.isEmpty());
        paused.addAll(ready);
        ready.clear();
        readyWithoutLook.clear();
        resumePaused();
    }

    /** Returns the looks that keys have let go of, to be released where waiting does no harm. */
    List<SharedLook> takeUnused() {
        List<SharedLook> unused = List.copyOf(toRelease);
        toRelease.clear();
        return unused;
    }
}
