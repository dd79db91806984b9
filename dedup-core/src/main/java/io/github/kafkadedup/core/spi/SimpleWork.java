package io.github.kafkadedup.core.spi;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Verdict;
import java.lang.reflect.Type;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** The work for one operation, from two pieces of code. */
public record SimpleWork(
        @Nullable Type resultType,
        Callable<?> body,
        @Nullable Callable<Verdict> reconciler) implements Work {
    @Override
    public @Nullable Object run(List<Integer> indexes) throws Exception {
        return body.call();
    }

    @Override
    public boolean hasReconciler() {
        return reconciler != null;
    }

    @Override
    public @Nullable Verdict reconcile(int index) throws Exception {
        return requireNonNull(reconciler).call();
    }
}
