package io.github.kafkadedup.kafka.internal.spring.listening;

import static io.github.kafkadedup.kafka.internal.spring.listening.DetachedRecords.NO_CONSUMER;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.kafka.internal.record.Batches;
import io.github.kafkadedup.kafka.internal.source.Call;
import io.github.kafkadedup.kafka.internal.spring.container.BatchAdapters;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import java.util.List;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.listener.BatchInterceptor;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Takes a case's record along the way that a live one goes: interceptor, filter, converter, method, reply. */
final class ListenerReplay {

    private final ContainerSubscription subscription;
    private final SpringContainer container;
    private final Function<Call, Outcome<Object>> engine;
    private final HeldAck ack = new HeldAck(null);

    private @Nullable Outcome<Object> outcome;

    ListenerReplay(ContainerSubscription subscription, Function<Call, Outcome<Object>> engine) {
        this.subscription = subscription;
        this.container = subscription.container();
        this.engine = engine;
    }

    /** Returns the listener's or the reconciler's failure, or null. */
    @Nullable
    Throwable run(ConsumerRecord<Object, Object> record) {

        DetachedRecords.asIfPolled(container, record, 1, () -> {
            PlatformTransactionManager kafka = container.transactionManager();
            if (kafka == null) {
                deliver(record);
            } else {
                new TransactionTemplate(kafka).executeWithoutResult(status -> {
                    deliver(record);
                    if (!(outcome instanceof Outcome.Ran || outcome instanceof Outcome.Duplicate)) {
                        status.setRollbackOnly();
                    }
                });
            }
        });
        return outcome instanceof Outcome.Failed<Object> failed
                ? failed.cause()
                : outcome instanceof Outcome.Parked<Object> doubt ? doubt.cause() : null;
    }

    @SuppressWarnings("unchecked")
    private void deliver(ConsumerRecord<Object, Object> stored) {
        if (container.takesBatches()) {
            BatchAdapters adapters = BatchAdapters.of(container);
            BatchInterceptor<Object, Object> interceptor = container.internals().batchInterceptor(container.get());
            ConsumerRecords<Object, Object> batch = Batches.of(List.of(stored));
            batch = interceptor == null ? batch : interceptor.intercept(batch, NO_CONSUMER);
            List<ConsumerRecord<Object, Object>> records =
                    batch == null ? List.of() : adapters.filter(Batches.list(batch));
            if (records.size() == 1) {
                dispatch(records.get(0), () -> adapters.convert(records, ack, null));
            }
            return;
        }
        RecordInterceptor<Object, Object> interceptor = container.recordInterceptor();
        try {
            ConsumerRecord<Object, Object> record =
                    interceptor == null ? stored : interceptor.intercept(stored, NO_CONSUMER);
            if (record != null) {
                dispatch(
                        record,
                        () -> ((MessageListener<Object, Object>) container.listener()).onMessage(record, ack, null));
            }
        } finally {
            if (interceptor != null) {
                interceptor.afterRecord(stored, NO_CONSUMER);
            }
        }
    }

    /** A failure stays with the case, so the adapters see none. */
    private void dispatch(ConsumerRecord<?, ?> record, Runnable adapters) {
        Dispatch.through(adapters, invocation -> {
            ListenerCall call = subscription.call(invocation, List.of(record), ack);
            call.storeReplyThrough(result -> Dispatch.through(adapters, again -> result));
            outcome = engine.apply(call.receive(0));
            return call.hasReplied() ? null : outcome.result();
        });
    }
}
