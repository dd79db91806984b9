package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.internal.steps.StepRun;
import io.github.kafkadedup.core.internal.steps.StepSpec;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Sends;
import java.lang.reflect.Type;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.MDC;
import org.springframework.util.Assert;

/**
 * What the work on this thread may know of its attempt.
 *
 * @param hasClaim answers without asking the database
 * @param steps null unless the work's effects are STEPS
 */
public record RunningAttempt(
        Operation operation,
        int attempt,
        BooleanSupplier hasClaim,
        @Nullable StepRun steps) {
    private static final ThreadLocal<@Nullable List<RunningAttempt>> RUNNING = new ThreadLocal<>();

    /** Code of the application's. */
    interface Body<T> {
        @Nullable
        T run() throws Throwable;
    }

    public static List<RunningAttempt> onThisThread() {
        List<RunningAttempt> running = RUNNING.get();
        if (running == null) {
            throw Sends.refuse("No deduplicated work is running on this thread. In a test, use TestDelivery");
        }
        return running;
    }

    /** Runs the step through the journal of this thread's work, or unrecorded where there is no work. */
    public static @Nullable Object perform(StepSpec step, @Nullable Type type, StepSpec.Code<?> effect)
            throws Exception {
        List<RunningAttempt> running = RUNNING.get();
        if (running == null) {
            return UnrecordedStep.run(step.name(), effect);
        }
        StepRun steps = running.get(0).steps;
        Assert.state(
                steps != null,
                () -> "The step " + step.name() + " is in work that keeps no journal. Declare its effects as STEPS");
        return steps.perform(step, type, effect);
    }

    static <T> @Nullable T during(String scope, List<RunningAttempt> attempts, Body<T> body) throws Throwable {
        List<RunningAttempt> outer = RUNNING.get();
        RUNNING.set(attempts);
        Sends.current()
                .ids()
                .runFor(() ->
                        attempts.stream().map(each -> each.operation.hash()).toList());
        MDC.put("dedup.scope", scope);
        MDC.put(
                "dedup.key",
                attempts.size() == 1 ? attempts.get(0).operation.hash().toString() : "batch");
        Optional.ofNullable(attempts.get(0).operation.tenant()).ifPresent(tenant -> MDC.put("dedup.tenant", tenant));
        try (WorkThread thread = new WorkThread()) {
            return body.run();
        } finally {
            RUNNING.set(outer);
            MDC.remove("dedup.scope");
            MDC.remove("dedup.key");
            MDC.remove("dedup.tenant");
        }
    }
}
