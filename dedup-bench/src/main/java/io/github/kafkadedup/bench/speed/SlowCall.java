package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Order;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongFunction;

/** The outside call of the parallel contenders. It also notes when a run began, and how far it has come. */
final class SlowCall {
    private static final AtomicLong FIRST = new AtomicLong();
    private static final AtomicLong ENDED = new AtomicLong();
    private static volatile LongFunction<Duration> length = id -> Duration.ZERO;

    private SlowCall() {}

    /** Begins a run in which the call for each order takes that long. */
    static void reset(LongFunction<Duration> ofOrder) {
        length = ofOrder;
        FIRST.set(0);
        ENDED.set(0);
    }

    static String make(Order order) {
        long now = System.nanoTime();
        FIRST.compareAndSet(0, now);
        long end = now + length.apply(order.id()).toNanos();
        for (long left = end - now; left > 0; left = end - System.nanoTime()) {
            LockSupport.parkNanos(left);
        }
        ENDED.incrementAndGet();
        return Ledger.charge(order);
    }

    static long firstBegan() {
        return FIRST.get();
    }

    static long ended() {
        return ENDED.get();
    }
}
