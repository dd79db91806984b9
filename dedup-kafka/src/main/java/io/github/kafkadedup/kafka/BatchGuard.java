package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Outcome;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.kafka.listener.BatchAcknowledgingConsumerAwareMessageListener;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.adapter.FilteringBatchMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;
import org.springframework.kafka.support.Acknowledgment;

/**
 * Stands in front of a batch listener's adapters. The listener gets the new records only. A record that cannot be
 * read is parked, since the listener would see it as a tombstone.
 */
final class BatchGuard extends SeekAwareGuard
        implements BatchAcknowledgingConsumerAwareMessageListener<Object, Object> {
    private final BatchMessageListener<Object, Object> converter;
    private final @Nullable RecordFilterStrategy<Object, Object> filter;
    private final boolean ackDiscarded;

    @SuppressWarnings("unchecked")
    BatchGuard(ContainerGuard guard) {
        super(guard);
        Object adapters = guard.container().listener();
        // The filter is taken out and run first, so that records and converted payloads stay side by side.
        boolean filters = adapters instanceof FilteringBatchMessageListenerAdapter;
        converter = (BatchMessageListener<Object, Object>)
                (filters ? ((FilteringBatchMessageListenerAdapter<?, ?>) adapters).getDelegate() : adapters);
        filter = filters ? SpringContainer.field(adapters, "recordFilterStrategy") : null;
        ackDiscarded = filters && Boolean.TRUE.equals(SpringContainer.field(adapters, "ackDiscarded"));
    }

    @Override
    public boolean wantsPollResult() {
        return converter.wantsPollResult();
    }

    @Override
    public void onMessage(
            ConsumerRecords<Object, Object> records, @Nullable Acknowledgment ack, Consumer<Object, Object> consumer) {
        List<ConsumerRecord<?, ?>> all = Batches.list(records);
        deliver(all, all, ack, consumer);
    }

    @Override
    public void onMessage(
            List<ConsumerRecord<Object, Object>> records,
            @Nullable Acknowledgment ack,
            @Nullable Consumer<?, ?> consumer) {
        List<ConsumerRecord<?, ?>> all = List.copyOf(records);
        if (filter == null) {
            deliver(all, all, ack, consumer);
        } else {
            BatchAcknowledgingConsumerAwareMessageListener<Object, Object> rest =
                    (kept, sameAck, sameConsumer) -> deliver(all, List.copyOf(kept), ack, consumer);
            new FilteringBatchMessageListenerAdapter<>(rest, filter, ackDiscarded).onMessage(records, ack, consumer);
        }
    }

    private void deliver(
            List<ConsumerRecord<?, ?>> all,
            List<ConsumerRecord<?, ?>> records,
            @Nullable Acknowledgment real,
            @Nullable Consumer<?, ?> consumer) {
        HeldAck ack = HeldAck.of(real);
        Turn turn = new Turn(all, records, ack);
        try {
            turn.convertAndRun(consumer);
        } catch (RuntimeException failure) {
            if (turn.arrived || !Unreadable.caused(failure)) {
                throw failure;
            }
            turn = isolateUnreadable(all, records, ack, consumer);
        }
        if (turn.deferred != null) {
            throw Deferral.of(turn.deferred);
        }
        if (ack != null && turn.settled) {
            ack.finish(true, turn.listenerRan);
        }
    }

    /** One record has failed the conversion of the whole batch, so they go one by one. Returns the last turn. */
    private Turn isolateUnreadable(
            List<ConsumerRecord<?, ?>> all,
            List<ConsumerRecord<?, ?>> records,
            @Nullable HeldAck ack,
            @Nullable Consumer<?, ?> consumer) {
        Turn turn = new Turn(all, List.of(), ack);
        for (int i = 0; i < records.size() && turn.settled; i++) {
            turn = new Turn(all, records.subList(i, i + 1), ack);
            try {
                turn.convertAndRun(consumer);
            } catch (RuntimeException failure) {
                if (turn.arrived || !Unreadable.caused(failure)) {
                    throw turn.arrived
                            ? failure
                            : new BatchListenerFailedException("The record failed", failure, records.get(i));
                }
                turn.park(records.get(i), failure);
            }
        }
        return turn;
    }

    /** Hands the converter a batch in the form that the listener takes. */
    @SuppressWarnings({"unchecked", "NullAway"}) // The adapter does without a consumer, as in a replay.
    void convert(
            List<? extends ConsumerRecord<?, ?>> records, @Nullable HeldAck ack, @Nullable Consumer<?, ?> consumer) {
        if (converter.wantsPollResult()) {
            converter.onMessage(Batches.of(records), ack, (Consumer<Object, Object>) consumer);
        } else {
            converter.onMessage(new ArrayList<>((List<ConsumerRecord<Object, Object>>) records), ack, consumer);
        }
    }

    private final class Turn extends Dispatch {
        private final List<ConsumerRecord<?, ?>> all;
        private final List<ConsumerRecord<?, ?>> records;
        private final @Nullable HeldAck ack;
        private @Nullable ConsumerRecord<?, ?> deferred;
        private boolean settled = true;
        private boolean listenerRan;

        Turn(List<ConsumerRecord<?, ?>> all, List<ConsumerRecord<?, ?>> records, @Nullable HeldAck ack) {
            this.all = all;
            this.records = records;
            this.ack = ack;
        }

        void convertAndRun(@Nullable Consumer<?, ?> consumer) {
            if (!records.isEmpty()) {
                through(() -> convert(records, ack, consumer));
            }
        }

        /** Runs each stretch between unreadable records, so that those are parked in their turn. */
        @Override
        @Nullable
        Object arrive(ProxyMethodInvocation invocation) {
            ListenerCall call = new ListenerCall(guard, invocation, records, ack);
            for (int from = 0; from < records.size() && settled; ) {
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
                if (unreadable != null && settled) {
                    park(records.get(from++), unreadable);
                }
            }
            return null;
        }

        private void run(ListenerCall call, int from, List<Operation> stretch) {
            List<Outcome<Object>> outcomes = call.handler().engine().deliver(stretch, call.from(from));
            for (int i = 0; i < outcomes.size() && settled; i++) {
                ConsumerRecord<?, ?> record = records.get(from + i);
                note(record, outcomes.get(i));
                if (outcomes.get(i) instanceof Outcome.Failed<Object> failed) {
                    guard.failures().remember(record, call.handler().scope(), stretch.get(i));
                    fail(record, failed.cause());
                }
            }
        }

        void park(ConsumerRecord<?, ?> record, RuntimeException failure) {
            note(record, guard.firstScope().engine().park(guard.unreadable(record), failure));
        }

        private void note(ConsumerRecord<?, ?> record, Outcome<Object> outcome) {
            deferred = guard.failures().mustComeAgain(outcome) ? record : null;
            settled = outcome.isSettled() && deferred == null;
            listenerRan |= outcome instanceof Outcome.Ran;
            if (ack != null && !settled) {
                ack.finish(false, false);
            }
        }

        /** Everything in front of the record is settled, so the container may commit up to it. */
        private void fail(ConsumerRecord<?, ?> record, Throwable cause) {
            if (ack != null && cause instanceof HeldAck.Nacked nacked) {
                ack.nack(
                        IntStream.range(0, all.size())
                                .filter(i -> Position.same(all.get(i), record))
                                .findFirst()
                                .orElse(0),
                        nacked.sleep);
            } else {
                Throwable reason = cause instanceof BatchListenerFailedException
                        ? requireNonNullElse(cause.getCause(), cause)
                        : cause;
                throw new BatchListenerFailedException("The record failed", reason, record);
            }
        }
    }
}
