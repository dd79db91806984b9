package io.github.kafkadedup.core.internal.steps;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.spi.content.Text;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** A step as its code describes it. */
public record StepSpec(
        String name,
        List<Class<? extends Throwable>> retryOn,
        @Nullable Code<Verdict> reconciler,
        boolean repeatable) {
    /** Code of the application's, which gets the step's key. */
    public interface Code<T> {
        @Nullable
        T run(String key) throws Exception;
    }

    public StepSpec {
        Assert.isTrue(
                !name.isBlank()
                        && name.length() <= 200
                        && name.codePoints()
                                .noneMatch(
                                        c -> Character.isISOControl(c) || Character.getType(c) == Character.SURROGATE),
                () -> "'" + Text.line(name, 220)
                        + "' is no name for a step. Use 1 to 200 characters, and no control characters");
    }

    StepEntry.OnDoubt onDoubt() {
        return reconciler != null
                ? StepEntry.OnDoubt.RECONCILER
                : repeatable ? StepEntry.OnDoubt.NOBODY : StepEntry.OnDoubt.PERSON;
    }
}
