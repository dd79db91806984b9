package io.github.kafkadedup.kafka.internal.spring.container;

import io.github.kafkadedup.kafka.internal.record.Batches;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.adapter.FilteringBatchMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;
import org.springframework.kafka.support.Acknowledgment;

/** A batch listener's filter and converter, taken apart so that records and converted payloads stay side by side. */
public record BatchAdapters(
        BatchMessageListener<Object, Object> converter,
        @Nullable RecordFilterStrategy<Object, Object> filter) {
    @SuppressWarnings("unchecked")
    public static BatchAdapters of(SpringContainer container) {
        return container.listener() instanceof FilteringBatchMessageListenerAdapter<?, ?> filtering
                ? new BatchAdapters(
                        (BatchMessageListener<Object, Object>) filtering.getDelegate(),
                        container.internals().filter(filtering))
                : new BatchAdapters((BatchMessageListener<Object, Object>) container.listener(), null);
    }

    @SuppressWarnings("unchecked")
    public List<ConsumerRecord<Object, Object>> filter(List<? extends ConsumerRecord<?, ?>> records) {
        List<ConsumerRecord<Object, Object>> given = new ArrayList<>((List<ConsumerRecord<Object, Object>>) records);
        return List.copyOf(filter == null ? given : filter.filterBatch(given));
    }

    /** Hands the converter a batch in the form that the listener takes. */
    @SuppressWarnings({"unchecked", "NullAway"}) // The adapter does without a consumer, as in a replay.
    public void convert(
            List<ConsumerRecord<Object, Object>> records,
            @Nullable Acknowledgment ack,
            @Nullable Consumer<?, ?> consumer) {
        if (converter.wantsPollResult()) {
            converter.onMessage(Batches.of(records), ack, (Consumer<Object, Object>) consumer);
        } else {
            converter.onMessage(new ArrayList<>(records), ack, consumer);
        }
    }
}
