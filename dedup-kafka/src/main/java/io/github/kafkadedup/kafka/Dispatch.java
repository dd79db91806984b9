package io.github.kafkadedup.kafka;

import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/** What to do when a record, on its way through Spring's adapters, arrives at a deduplicated method. */
abstract class Dispatch {
    private static final ThreadLocal<@Nullable Dispatch> CURRENT = new ThreadLocal<>();

    /** Whether the record got that far: a filter, a converter or an error handler may have taken it before. */
    boolean arrived;

    abstract @Nullable Object arrive(ProxyMethodInvocation invocation) throws Throwable;

    /** Runs Spring's adapters with this dispatch waiting at their end. */
    final void through(Runnable adapters) {
        CURRENT.set(this);
        try {
            adapters.run();
        } finally {
            CURRENT.set(null);
        }
    }

    static @Nullable Object enter(MethodInvocation invocation) throws Throwable {
        Dispatch dispatch = CURRENT.get();
        if (dispatch == null) {
            throw new IllegalStateException(invocation.getMethod().getName() + " is @Deduplicated, so only its listener"
                    + " container can call it. Move the work to a method that both callers share, or use Deduplicator");
        }
        CURRENT.set(null);
        dispatch.arrived = true;
        return dispatch.arrive((ProxyMethodInvocation) invocation);
    }
}
