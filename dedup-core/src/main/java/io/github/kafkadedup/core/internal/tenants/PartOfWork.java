package io.github.kafkadedup.core.internal.tenants;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.spi.Work;
import java.lang.reflect.Type;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Some of a work's operations, as a work of their own. It notes whether it has begun. */
final class PartOfWork implements Work {
    private final Work whole;
    private final List<Integer> indexes;
    private final boolean mayHaveKilled;
    volatile boolean hasBegun;

    /** Takes which of the whole's operations these are, and whether to look for a crash whatever the whole says. */
    PartOfWork(Work whole, List<Integer> indexes, boolean mayHaveKilled) {
        this.whole = whole;
        this.indexes = indexes;
        this.mayHaveKilled = mayHaveKilled;
    }

    private List<Integer> inWhole(List<Integer> some) {
        return some.stream().map(indexes::get).toList();
    }

    @Override
    public @Nullable Object run(List<Integer> some) throws Throwable {
        hasBegun = true;
        return whole.run(inWhole(some));
    }

    @Override
    public int blame(List<Integer> some, Throwable failure) {
        return whole.blame(inWhole(some), failure);
    }

    @Override
    public boolean canRunAgain(int index) {
        return whole.canRunAgain(indexes.get(index));
    }

    @Override
    public @Nullable Verdict reconcile(int index) throws Throwable {
        return whole.reconcile(indexes.get(index));
    }

    @Override
    public boolean mayHaveKilledAProcess() {
        return mayHaveKilled || whole.mayHaveKilledAProcess();
    }

    @Override
    public boolean takesBatches() {
        return whole.takesBatches();
    }

    @Override
    public @Nullable Type resultType() {
        return whole.resultType();
    }

    @Override
    public boolean repeatsResult() {
        return whole.repeatsResult();
    }

    @Override
    public void abandon() {
        whole.abandon();
    }

    @Override
    public boolean hasReconciler() {
        return whole.hasReconciler();
    }
}
