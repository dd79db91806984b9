package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Notices that the database's clock has jumped, by setting it beside a clock that cannot. */
public final class ClockWatch {
    private static final Logger LOG = LoggerFactory.getLogger(ClockWatch.class);
    private static final long LEAST_JUMP_MILLIS = 2000;

    private final Tables tables;
    private final SteadyClock steady;
    private @Nullable Offset last;
    private @Nullable Moment jumpedAt;
    private long jumpsBack;

    /** How far the database's clock is ahead of the steady one. A statement takes time, so that is known only within bounds. */
    private record Offset(long least, long most) {}

    ClockWatch(Tables tables, SteadyClock steady) {
        this.tables = tables;
        this.steady = steady;
    }

    /** Reads the clock, and returns how often it has been seen to jump back. */
    public long look() {
        long before = steady.nanos() / 1_000_000;
        long now = tables.expired().now();
        return compare(new Offset(now - steady.nanos() / 1_000_000, now - before));
    }

    private synchronized long compare(Offset seen) {
        long forward = last == null ? 0 : seen.least() - last.most();
        long back = last == null ? 0 : last.least() - seen.most();
        if (Math.max(forward, back) > LEAST_JUMP_MILLIS) {
            jumpedAt = steady.now();
            jumpsBack += back > forward ? 1 : 0;
            LOG.warn(
                    "The database's clock has jumped {} s {}. Reconcilers and the purge wait until that can do no harm",
                    Math.max(forward, back) / 1000,
                    back > forward ? "back" : "ahead");
            last = seen;
        } else if (last == null || seen.most() - seen.least() < LEAST_JUMP_MILLIS) {
            last = seen;
        }
        return jumpsBack;
    }

    /** Reads the clock, and tells whether ages up to this one are true. */
    public boolean hasBeenSteadyFor(Duration time) {
        look();
        synchronized (this) {
            return jumpedAt == null || jumpedAt.plus(time).hasCome();
        }
    }
}
