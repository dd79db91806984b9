package io.github.kafkadedup.kafka.internal.spring.listening;

import io.github.kafkadedup.core.spi.TestCalls;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/** Connects the wrapper around Spring's adapters, which has the raw record, with the advice at their end, which has the arguments. */
public final class Dispatch {
    private static final ThreadLocal<@Nullable Arrival> WAITING = new ThreadLocal<>();

    private Dispatch() {}

    /** What to do when a record arrives at a deduplicated method. */
    interface Arrival {
        @Nullable
        Object arrive(ProxyMethodInvocation invocation) throws Throwable;
    }

    /** Runs the adapters, and tells whether the record arrived: a filter or an error handler may have taken it before. */
    static boolean through(Runnable adapters, Arrival arrival) {
        WAITING.set(arrival);
        try {
            adapters.run();
            return WAITING.get() == null;
        } finally {
            WAITING.set(null);
        }
    }

    public static @Nullable Object enter(MethodInvocation invocation) throws Throwable {
        Arrival arrival = WAITING.get();
        if (arrival == null && TestCalls.areAllowed()) {
            return invocation.proceed();
        }
        if (arrival == null) {
            throw new IllegalStateException(
                    invocation.getMethod().getName() + " is @Deduplicated, so only its listener"
                            + " container can call it. Move the work to a method that both callers share, or use Deduplicator. In a test, use TestDelivery");
        }
        WAITING.set(null);
        return arrival.arrive((ProxyMethodInvocation) invocation);
    }
}
