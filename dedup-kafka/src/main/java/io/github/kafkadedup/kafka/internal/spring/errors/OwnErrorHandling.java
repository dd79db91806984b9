package io.github.kafkadedup.kafka.internal.spring.errors;

import io.github.kafkadedup.kafka.internal.source.RetryTracker;
import io.github.kafkadedup.kafka.internal.source.Subscription;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/** Lets a recoverer that the application's own error handling calls find the container whose record it is given. */
public final class OwnErrorHandling {
    private static final ThreadLocal<@Nullable RetryTracker> CURRENT = new ThreadLocal<>();

    private OwnErrorHandling() {}

    static <T> T call(Subscription subscription, ConsumerRecord<?, ?> record, Supplier<T> handling) {
        CURRENT.set(subscription.retries());
        try {
            return subscription.ownRetries().during(record, handling);
        } finally {
            CURRENT.remove();
        }
    }

    static void run(Subscription subscription, ConsumerRecord<?, ?> record, Runnable handling) {
        call(subscription, record, () -> {
            handling.run();
            return true;
        });
    }

    public static @Nullable RetryTracker current() {
        return CURRENT.get();
    }
}
