package io.github.kafkadedup.core.spi.threads;

import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** The failures in a row of something that is tried again and again. Only the first is worth a line in the log. */
public final class FailureStreak {
    private final AtomicReference<@Nullable String> last = new AtomicReference<>();

    /** Notes a failure, and tells whether it is the first. */
    public boolean begins(String failure) {
        return last.getAndSet(failure) == null;
    }

    /** Notes a success, and tells whether there were failures. */
    public boolean ends() {
        return last.get() != null && last.getAndSet(null) != null;
    }

    /** Returns null after a success. */
    public @Nullable String last() {
        return last.get();
    }
}
