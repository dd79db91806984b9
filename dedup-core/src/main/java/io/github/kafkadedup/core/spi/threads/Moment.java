package io.github.kafkadedup.core.spi.threads;

import java.time.Duration;

/** A point in time on a {@link SteadyClock}. */
public record Moment(SteadyClock clock, long nanos) {
    public static Moment now() {
        return SteadyClock.SYSTEM.now();
    }

    public static Moment in(Duration time) {
        return now().plus(time);
    }

    public Moment plus(Duration time) {
        return new Moment(clock, nanos + time.toNanos());
    }

    public boolean hasCome() {
        return clock.nanos() - nanos >= 0;
    }

    public boolean isOlderThan(Duration time) {
        return clock.nanos() - nanos > time.toNanos();
    }

    public boolean isBefore(Moment other) {
        return nanos - other.nanos < 0;
    }

    public Duration age() {
        return Duration.ofNanos(clock.nanos() - nanos);
    }

    /** Returns zero once it has come. */
    public Duration left() {
        return Duration.ofNanos(Math.max(0, nanos - clock.nanos()));
    }
}
