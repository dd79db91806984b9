package io.github.kafkadedup.kafka;

import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.listener.BatchAcknowledgingConsumerAwareMessageListener;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.adapter.FilteringBatchMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;
import org.springframework.kafka.support.Acknowledgment;

/** Stands in front of a batch listener's adapters, and goes on in turns until each record is disposed of or one must wait. */
final class BatchGuard extends SeekAwareGuard
        implements BatchAcknowledgingConsumerAwareMessageListener<Object, Object> {
    private final BatchMessageListener<Object, Object> converter;
    private final @Nullable RecordFilterStrategy<Object, Object> filter;

    @SuppressWarnings("unchecked")
    BatchGuard(ContainerGuard guard) {
        super(guard);
        Object adapters = guard.container().listener();
        // The filter is taken out and run first, so that records and converted payloads stay side by side.
        boolean filters = adapters instanceof FilteringBatchMessageListenerAdapter;
        converter = (BatchMessageListener<Object, Object>)
                (filters ? ((FilteringBatchMessageListenerAdapter<?, ?>) adapters).getDelegate() : adapters);
        filter = filters ? SpringContainer.field(adapters, "recordFilterStrategy") : null;
    }

    @Override
    public boolean wantsPollResult() {
        return converter.wantsPollResult();
    }

    @Override
    public void onMessage(
            ConsumerRecords<Object, Object> records, @Nullable Acknowledgment ack, Consumer<Object, Object> consumer) {
        deliver(Batches.list(records), HeldAck.of(ack), consumer);
    }

    @Override
    public void onMessage(
            List<ConsumerRecord<Object, Object>> records,
            @Nullable Acknowledgment ack,
            @Nullable Consumer<?, ?> consumer) {
        deliver(List.copyOf(records), HeldAck.of(ack), consumer);
    }

    private void deliver(List<ConsumerRecord<?, ?>> all, @Nullable HeldAck ack, @Nullable Consumer<?, ?> consumer) {
        boolean singly = false;
        BatchTurn turn = new BatchTurn(guard, all, ack);
        for (int next = 0; next < all.size(); ) {
            List<ConsumerRecord<?, ?>> records = all.subList(next, singly ? next + 1 : all.size());
            turn = new BatchTurn(guard, all, ack);
            try {
                run(turn, records, ack, consumer);
            } catch (RuntimeException failure) {
                if (turn.arrived) {
                    throw failure;
                }
                // The filter or the converter has failed the whole batch, so its records go one by one.
                if (records.size() > 1) {
                    singly = true;
                    continue;
                }
                if (guard.hasOwnErrorHandler() && !Unreadable.caused(failure)) {
                    throw new BatchListenerFailedException("The record failed", failure, records.get(0));
                }
                turn.park(records.get(0), failure);
            }
            if (turn.deferred != null) {
                throw Deferral.of(turn.deferred);
            }
            if (turn.nacked) {
                return;
            }
            // A KafkaListenerErrorHandler that swallows a failure disposes of that record, not of those behind it.
            next = turn.failed != null ? turn.indexOf(turn.failed) + 1 : next + records.size();
        }
        if (ack != null) {
            ack.finish(true, turn.listenerRan);
        }
    }

    @SuppressWarnings("unchecked")
    private void run(
            BatchTurn turn,
            List<? extends ConsumerRecord<?, ?>> records,
            @Nullable HeldAck ack,
            @Nullable Consumer<?, ?> consumer) {
        List<ConsumerRecord<Object, Object>> given = new ArrayList<>((List<ConsumerRecord<Object, Object>>) records);
        turn.records = List.copyOf(filter == null ? given : filter.filterBatch(given));
        if (ack != null) {
            ack.hold();
        }
        if (!turn.records.isEmpty()) {
            turn.through(() -> convert(turn.records, ack, consumer));
        }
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

    boolean passesFilter(ConsumerRecord<Object, Object> record) {
        return filter == null
                || !filter.filterBatch(new ArrayList<>(List.of(record))).isEmpty();
    }
}
