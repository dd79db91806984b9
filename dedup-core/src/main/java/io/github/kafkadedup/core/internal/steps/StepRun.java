package io.github.kafkadedup.core.internal.steps;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.transaction.Transactions;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.content.Hasher;
import java.lang.reflect.Constructor;
import java.lang.reflect.Type;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/** The steps of one run of the work. Those that have finished before return their results. */
public abstract sealed class StepRun permits JournaledRun, AskingRun {
    private static final int LARGEST_RESULT = 4 << 20;

    final UUID key;
    final Map<String, StepEntry> journal = new HashMap<>();
    final Map<String, StepEntry> unreached = new LinkedHashMap<>();
    final Set<String> reached = new HashSet<>();
    private final Results results;
    private Transactions.@Nullable Open transaction;
    private @Nullable String inside;
    private boolean wrote;

    StepRun(Results results, UUID key, List<StepEntry> entries) {
        this.results = results;
        this.key = key;
        entries.forEach(entry -> journal.put(entry.name(), entry));
        entries.stream().filter(StepEntry::mayHaveHadEffect).forEach(entry -> unreached.put(entry.name(), entry));
    }

    /** Called before the work. */
    public final void beginIn(Transactions.Open work) {
        transaction = work;
    }

    /** Takes null as the type of a step without a result. */
    public final @Nullable Object perform(StepSpec step, @Nullable Type type, StepSpec.Code<?> effect)
            throws Exception {
        Assert.state(
                inside == null,
                () -> "The step " + step.name() + " is inside the step " + inside + ". Put it behind that");
        requireGoingOn(step);
        Results.requireStorable(type);
        Assert.state(
                reached.add(step.name()),
                () -> "The work has two steps named " + step.name() + ". In a loop, number the names");
        unreached.remove(step.name());
        return reach(step, type, effect, StepEntry.next(journal.get(step.name()), step.onDoubt(), unreached.values()));
    }

    /** Throws if the run is over, although the work has caught that news and gone on. */
    abstract void requireGoingOn(StepSpec step);

    abstract @Nullable Object reach(StepSpec step, @Nullable Type type, StepSpec.Code<?> effect, StepEntry.Next next)
            throws Exception;

    /** The step's key is a stored format: a downstream has it, and a reconciler asks by it. */
    final <T> @Nullable T enter(StepSpec step, StepSpec.Code<T> code) throws Exception {
        String stepKey =
                new Hasher().text(key.toString()).text(step.name()).uuid().toString();
        BooleanSupplier writes = requireNonNull(transaction).watchWrites();
        inside = step.name();
        try {
            return Sends.current().<@Nullable T>during(Sends.Mode.IN_STEP, () -> code.run(stepKey));
        } finally {
            inside = null;
            wrote = writes.getAsBoolean();
        }
    }

    /** Returns the entry of the step whose code has just returned. */
    final StepEntry finished(StepEntry started, @Nullable Type type, @Nullable Object result) {
        StepEntry finished = started.finished(results.write(result, type, LARGEST_RESULT));
        return wrote ? finished.withWrites() : finished;
    }

    /**
     * Returns an exception of the class that the step threw in an earlier run. The step is not reached by that, so the work
     * may try it again later, as it may have then.
     */
    final Exception thrownAgain(StepEntry entry) {
        reached.remove(entry.name());
        String type = new String(requireNonNull(entry.result()), UTF_8);
        String why = "The step " + entry.name() + " threw " + type + " in an earlier run, which went on without it";
        try {
            Class<? extends Exception> own = ClassUtils.forName(type, null).asSubclass(Exception.class);
            for (Constructor<?> constructor : own.getDeclaredConstructors()) {
                if (List.of(constructor.getParameterTypes()).equals(List.of(String.class))) {
                    return (Exception) BeanUtils.instantiateClass(constructor, why);
                }
            }
            return BeanUtils.instantiateClass(own);
        } catch (ClassNotFoundException | LinkageError | RuntimeException cannotBeMade) {
            return new NeedsPerson(
                    why + ". This run cannot do the same. Give that class a constructor that takes a message");
        }
    }

    /** Throws {@link NeedsPerson} if the result does not fit the type. */
    final @Nullable Object read(StepEntry entry, @Nullable Type type) {
        if (type != null && !entry.hasResult()) {
            throw new NeedsPerson(
                    "The step " + entry.name() + " has finished, but has no result of " + type.getTypeName());
        }
        try {
            return results.read(entry.result(), type, true);
        } catch (Results.Unreadable e) {
            throw new NeedsPerson("The step " + entry.name() + " has finished, but its result cannot be read as "
                    + requireNonNull(type).getTypeName() + (e.getCause() == null ? ". " + e.getMessage() : ""));
        }
    }
}
