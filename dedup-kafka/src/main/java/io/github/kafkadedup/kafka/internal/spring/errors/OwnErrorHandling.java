package io.github.kafkadedup.kafka.internal.spring.errors;

import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.kafka.internal.source.RetryTracker;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.kafka.listener.TimestampedException;

/** Lets a recoverer that the application's own error handling calls find the container whose record it is given. */
public final class OwnErrorHandling {
    private static final ThreadLocal<@Nullable RetryTracker> CURRENT = new ThreadLocal<>();

    private OwnErrorHandling() {}

    static <T> T call(RetryTracker retries, Supplier<T> handling) {
        CURRENT.set(retries);
        try {
            return handling.get();
        } finally {
            CURRENT.remove();
        }
    }

    static void run(RetryTracker retries, Runnable handling) {
        call(retries, () -> {
            handling.run();
            return true;
        });
    }

    public static @Nullable RetryTracker current() {
        return CURRENT.get();
    }

    /** Spring's wrappers say only that a listener failed. */
    public static Throwable cause(Exception failure) {
        return Failures.chain(failure).stream()
                .filter(cause -> !(cause instanceof ListenerExecutionFailedException
                        || cause instanceof BatchListenerFailedException
                        || cause instanceof TimestampedException))
                .findFirst()
                .orElse(failure);
    }
}
