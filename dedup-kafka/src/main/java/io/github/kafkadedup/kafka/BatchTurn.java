package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Outcome;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.kafka.listener.BatchListenerFailedException;

/**
 * One arrival at a batch listener, which gets the new records only. A record that cannot be read is parked, since the
 * listener would take it for a tombstone.
 */
final class BatchTurn extends Dispatch {
    private final ContainerGuard guard;
    private final List<ConsumerRecord<?, ?>> all;
    private final @Nullable HeldAck ack;

    /** Those of the container's records that are on their way through the converter. */
    List<? extends ConsumerRecord<?, ?>> records = List.of();

    @Nullable
    ConsumerRecord<?, ?> deferred;

    @Nullable
    ConsumerRecord<?, ?> failed;

    boolean nacked;
    boolean listenerRan;

    BatchTurn(ContainerGuard guard, List<ConsumerRecord<?, ?>> all, @Nullable HeldAck ack) {
        this.guard = guard;
        this.all = all;
        this.ack = ack;
    }

    private boolean goesOn() {
        return deferred == null && failed == null;
    }

    /** Runs each stretch between unreadable records, so that those are parked in their turn. */
    @Override
    @Nullable
    Object arrive(ProxyMethodInvocation invocation) {
        ListenerCall call = new ListenerCall(guard, invocation, records, ack);
        for (int from = 0; from < records.size() && goesOn(); ) {
            List<Operation> stretch = new ArrayList<>();
            RuntimeException unreadable = null;
            try {
                while (from + stretch.size() < records.size()) {
                    stretch.add(call.operation(from + stretch.size()));
                }
            } catch (RuntimeException e) {
                unreadable = e;
            }
            run(call, from, stretch);
            from += stretch.size();
            if (unreadable != null && goesOn()) {
                park(records.get(from++), unreadable);
            }
        }
        return null;
    }

    private void run(ListenerCall call, int from, List<Operation> stretch) {
        List<Outcome<Object>> outcomes = call.handler().engine().deliver(stretch, call.from(from));
        for (int i = 0; i < outcomes.size() && goesOn(); i++) {
            ConsumerRecord<?, ?> record = records.get(from + i);
            listenerRan |= outcomes.get(i) instanceof Outcome.Ran;
            if (outcomes.get(i) instanceof Outcome.Failed<Object> failure) {
                guard.failures().remember(record, call.handler().scope(), stretch.get(i));
                fail(record, failure.cause());
            } else if (!outcomes.get(i).isSettled()) {
                deferred = record;
            }
        }
    }

    void park(ConsumerRecord<?, ?> record, RuntimeException failure) {
        deferred = guard.firstScope()
                        .engine()
                        .park(guard.unreadable(record), failure)
                        .isSettled()
                ? null
                : record;
    }

    /** Everything in front of the record is settled, so the container may commit up to it. */
    private void fail(ConsumerRecord<?, ?> record, Throwable cause) {
        failed = record;
        if (ack != null && cause instanceof HeldAck.Nacked nack) {
            nacked = true;
            ack.finish(false, false);
            ack.nack(indexOf(record), nack.sleep);
            return;
        }
        Throwable reason =
                cause instanceof BatchListenerFailedException ? requireNonNullElse(cause.getCause(), cause) : cause;
        throw new BatchListenerFailedException("The record failed", reason, record);
    }

    int indexOf(ConsumerRecord<?, ?> record) {
        return IntStream.range(0, all.size())
                .filter(i -> Positions.same(all.get(i), record))
                .findFirst()
                .orElseThrow();
    }
}
