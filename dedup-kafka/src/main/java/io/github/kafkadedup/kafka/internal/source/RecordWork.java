package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.kafka.internal.record.MessageIds;
import java.lang.reflect.Type;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Records that the engine takes together, as one piece of work. */
record RecordWork(Subscription subscription, List<Received> calls, List<Operation> operations, Watcher watcher)
        implements Work {
    /** Hears what becomes of the work. */
    interface Watcher {
        Watcher NONE = new Watcher() {};

        default void begins() {}

        /** As {@link Work#abandon}. */
        default void abandoned() {}
    }

    RecordWork(Subscription subscription, List<Received> calls, List<Operation> operations) {
        this(subscription, calls, operations, Watcher.NONE);
    }

    @Override
    public void abandon() {
        watcher.abandoned();
    }

    private Work first() {
        return calls.get(0).work();
    }

    private List<Integer> inTheirWork(List<Integer> indexes) {
        return indexes.size() == 1
                ? List.of(calls.get(indexes.get(0)).index())
                : indexes.stream().map(i -> calls.get(i).index()).toList();
    }

    @Override
    public @Nullable Object run(List<Integer> indexes) throws Throwable {
        watcher.begins();
        showInputs(indexes);
        return calls.get(indexes.get(0)).work().run(inTheirWork(indexes));
    }

    @Override
    public @Nullable Verdict reconcile(int index) throws Throwable {
        showInputs(List.of(index));
        return calls.get(index).work().reconcile(calls.get(index).index());
    }

    private void showInputs(List<Integer> indexes) {
        Sends.current()
                .setInputIds(() -> indexes.stream()
                        .map(calls::get)
                        .flatMap(call -> Stream.ofNullable(
                                MessageIds.strongLabel(call.record().headers(), call.payload())))
                        .collect(Collectors.toSet()));
    }

    @Override
    public boolean takesBatches() {
        return first().takesBatches();
    }

    @Override
    public @Nullable Type resultType() {
        return first().resultType();
    }

    @Override
    public boolean repeatsResult() {
        return first().repeatsResult();
    }

    @Override
    public int blame(List<Integer> indexes, Throwable failure) {
        return first().blame(inTheirWork(indexes), failure);
    }

    @Override
    public boolean mayHaveKilledAProcess() {
        for (Received call : calls) {
            if (subscription.mayHaveKilledAProcess(call.record())) {
                return true;
            }
        }
        return false;
    }

    @Override
    public boolean canRunAgain(int index) {
        Received call = calls.get(index);
        Supplier<Operation> again = () -> call.scope().operations().of(subscription, call.record(), call.payload());
        return call.scope().keys().isUnchanged(operations.get(index), call.payload(), again);
    }
}
