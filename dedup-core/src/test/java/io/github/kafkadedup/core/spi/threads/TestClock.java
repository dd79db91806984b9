package io.github.kafkadedup.core.spi.threads;

import java.util.concurrent.atomic.AtomicLong;

/** A clock that moves only when the test says so. */
public final class TestClock implements SteadyClock {
    // So that it overflows during a test, as the real one may.
    private final AtomicLong nanos = new AtomicLong(Long.MAX_VALUE - 1_000_000_000);

    @Override
    public long nanos() {
        return nanos.get();
    }

    public void advanceMillis(long millis) {
        nanos.addAndGet(1_000_000 * millis);
    }
}
