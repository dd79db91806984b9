package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.internal.steps.StepSpec;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.content.Text;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.ConcurrentLruCache;

/** A step that is called outside deduplicated work, as by a scheduled job that shares a service method with a listener. */
final class UnrecordedStep {
    private static final Logger LOG = LoggerFactory.getLogger(UnrecordedStep.class);

    // By the whole stack, so that a job's line does not stand for a helper thread that comes to the same step.
    private static final ConcurrentLruCache<Integer, AtomicBoolean> LOGGED =
            new ConcurrentLruCache<>(1000, stack -> new AtomicBoolean());

    private UnrecordedStep() {}

    static @Nullable Object run(String name, StepSpec.Code<?> effect) throws Exception {
        if (Sends.onThisThread() != null) {
            throw Sends.refuse(
                    "The step " + name
                            + " is outside deduplicated work. A hook of the transaction runs when the work is over, so move the step into the work itself");
        }
        List<StackTraceElement> stack = List.of(new Throwable().getStackTrace());
        if (WorkThread.isHelpedHere(stack)) {
            throw new IllegalStateException(
                    "The step " + name
                            + " is on a helper thread of deduplicated work, where it would not be recorded. Call it on the work's own thread, and hand over only what is inside it");
        }
        if (!LOGGED.get(stack.hashCode()).getAndSet(true)) {
            LOG.warn(
                    "The step {} runs outside deduplicated work, on the thread {}. It is not recorded, so it runs each time that it is called."
                            + " If a listener has handed it to this thread, call it on the listener's own",
                    Text.line(name, 200),
                    Thread.currentThread().getName());
        }
        return effect.run(UUID.randomUUID().toString());
    }
}
