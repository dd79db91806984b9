package io.github.kafkadedup.core;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;

/** Lets one actor run at a time. At each step a seeded choice may switch to another, let time pass, or crash it. */
public final class Schedule {
    private static final ThreadLocal<Schedule> CURRENT = new ThreadLocal<>();

    final SplittableRandom random;
    final List<String> trace = new ArrayList<>();
    long now = 1_000_000;
    boolean healed;
    private final List<Semaphore> turns = new ArrayList<>();
    private final int switchOneIn;
    private Semaphore running;

    Schedule(long seed) {
        random = new SplittableRandom(seed);
        switchOneIn = 2 + random.nextInt(12);
        CURRENT.set(this);
    }

    /** The database's clock. */
    public static long now() {
        return CURRENT.get().now;
    }

    boolean oneIn(int chances) {
        return !healed && random.nextInt(chances) == 0;
    }

    void step(String what) {
        if (oneIn(switchOneIn)) {
            Semaphore own = running;
            handOver();
            own.acquireUninterruptibly();
        }
        now += oneIn(25) ? 40_000 : 25;
        trace.add(what);
    }

    /** Waits for a random number of turns. */
    void letOthersRun() {
        for (int turn = random.nextInt(40); turn > 0; turn--) {
            Semaphore own = running;
            handOver();
            own.acquireUninterruptibly();
        }
    }

    private void handOver() {
        running = turns.get(random.nextInt(turns.size()));
        running.release();
    }

    void interleave(List<Runnable> actors) throws Exception {
        List<Future<Object>> ends = new ArrayList<>();
        for (Runnable actor : actors) {
            Semaphore turn = new Semaphore(0);
            turns.add(turn);
            ends.add(Rig.async(() -> {
                CURRENT.set(this);
                turn.acquire();
                try {
                    actor.run();
                } finally {
                    turns.remove(turn);
                    if (!turns.isEmpty()) {
                        handOver();
                    }
                }
                return null;
            }));
        }
        handOver();
        for (Future<Object> end : ends) {
            end.get();
        }
    }
}
