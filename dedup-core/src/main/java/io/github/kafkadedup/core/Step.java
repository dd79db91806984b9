package io.github.kafkadedup.core;

import io.github.kafkadedup.core.internal.attempt.RunningAttempt;
import io.github.kafkadedup.core.internal.steps.StepSpec;
import io.github.kafkadedup.core.spi.Action;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ParameterizedTypeReference;

/**
 * One outside effect of work with {@link Effects#STEPS}. Its start and its result are stored. When the work runs again
 * after a failure or a crash, a finished step returns its result instead of running.
 *
 * <pre>{@code
 * Receipt receipt = Step.named("charge")
 *         .retryOn(ConnectException.class)
 *         .reconcile(key -> gateway.find(key).map(Verdict::happened).orElse(Verdict.didNotHappen()))
 *         .call(Receipt.class, key -> gateway.charge(order, key));
 * }</pre>
 *
 * <p>Each piece of code gets a key: a UUID as text, the same for every copy and attempt, and different for each step.
 *
 * <p>An exception leaves the step in doubt unless {@link #retryOn} or {@link #repeatable} says otherwise, and the work
 * then cannot succeed even if it catches the exception. So return a refusal, such as a declined card, as a result.
 *
 * <p>Write rows outside steps. They roll back with the work, and a later run that finds a step's rows gone waits for a person.
 *
 * <p>Outside deduplicated work, as in a scheduled job, a step just runs, under a random key.
 */
public final class Step {
    private final StepSpec spec;

    /** The effect of a step that has a result. */
    @FunctionalInterface
    public interface Call<T extends @Nullable Object, X extends Exception> {
        T call(String key) throws X;
    }

    /** The effect of a step without a result. */
    @FunctionalInterface
    public interface Task<X extends Exception> {
        void run(String key) throws X;
    }

    /** Finds out what became of a doubtful step. */
    @FunctionalInterface
    public interface Reconciler {
        Verdict reconcile(String key) throws Exception;
    }

    private Step(StepSpec spec) {
        this.spec = spec;
    }

    /**
     * Begins to describe a step.
     *
     * @param name up to 200 characters, unique within one run of the work. It is stored, so a deploy should keep it
     */
    public static Step named(String name) {
        return new Step(new StepSpec(name, List.of(), null, false));
    }

    /** Names exceptions which prove that this step had no effect. Causes count, but not through a database's exception. */
    @SafeVarargs
    public final Step retryOn(Class<? extends Throwable>... types) {
        List<Class<? extends Throwable>> all = new ArrayList<>(spec.retryOn());
        for (Class<? extends Throwable> type : types) {
            all.add(Action.checkedProof(type));
        }
        return new Step(new StepSpec(spec.name(), all, spec.reconciler(), spec.repeatable()));
    }

    /** Has this asked about a doubt once {@code reconcile-after} has passed. {@code happened(result)} gives the step's result. */
    public Step reconcile(Reconciler reconciler) {
        return new Step(new StepSpec(spec.name(), spec.retryOn(), reconciler::reconcile, spec.repeatable()));
    }

    /** Declares that the downstream honours the key, or that a repeat is harmless, so that a doubt is simply run again. */
    public Step repeatable() {
        return new Step(new StepSpec(spec.name(), spec.retryOn(), spec.reconciler(), true));
    }

    /**
     * Runs the step, or returns its stored result, of the same class and with the same fields. That is stored as JSON of up to 4 MB.
     *
     * @throws IllegalArgumentException before the call, for a type that cannot be stored, such as a JPA entity
     */
    public <T extends @Nullable Object, X extends Exception> T call(Class<T> type, Call<T, X> effect) throws X {
        return perform(type, effect);
    }

    /** As {@link #call(Class, Call)}, for a result with type arguments, such as a list. */
    public <T extends @Nullable Object, X extends Exception> T call(
            ParameterizedTypeReference<T> type, Call<T, X> effect) throws X {
        return perform(type.getType(), effect);
    }

    /** Runs the step, unless it has finished before. */
    public <X extends Exception> void run(Task<X> effect) throws X {
        var unused = this.<Boolean, X>perform(null, key -> {
            effect.run(key);
            return true;
        });
    }

    @SuppressWarnings({"unchecked", "NullAway"}) // Only the effect throws checked exceptions, and only it returns null.
    private <T extends @Nullable Object, X extends Exception> T perform(@Nullable Type type, Call<T, X> effect)
            throws X {
        try {
            return (T) RunningAttempt.perform(spec, type, effect::call);
        } catch (Exception e) {
            throw (X) e;
        }
    }
}
