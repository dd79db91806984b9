package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Engine;
import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Replay;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.kafka.listener.BatchInterceptor;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.kafka.support.serializer.DeserializationException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Takes a case's record along the way that a live one goes: interceptor, filter, converter, method, reply. */
final class ListenerReplay extends Dispatch {
    @SuppressWarnings("unchecked")
    private static final Consumer<Object, Object> NO_CONSUMER = (Consumer<Object, Object>) Proxy.newProxyInstance(
            ListenerReplay.class.getClassLoader(), new Class<?>[] {Consumer.class}, (self, method, arguments) -> {
                if (method.getName().equals("toString")) {
                    return "no consumer";
                }
                throw new UnsupportedOperationException("A replayed record comes from no consumer");
            });

    private final ContainerGuard guard;
    private final SpringContainer container;
    private final Replay replay;
    private final HeldAck ack = new HeldAck(null);
    private List<ConsumerRecord<?, ?>> records = List.of();
    private @Nullable Outcome<Object> outcome;

    ListenerReplay(ContainerGuard guard, Replay replay) {
        this.guard = guard;
        this.container = guard.container();
        this.replay = replay;
    }

    void run(ConsumerRecord<Object, Object> record) {
        DeserializationException unread = Unreadable.inHeaders(record);
        if (unread != null) {
            throw unread;
        }
        if (container.properties().isDeliveryAttemptHeader()) {
            record.headers()
                    .add(
                            KafkaHeaders.DELIVERY_ATTEMPT,
                            ByteBuffer.allocate(4).putInt(1).array());
        }
        if (container.get().getListenerInfo() != null) {
            record.headers().add(KafkaHeaders.LISTENER_INFO, container.get().getListenerInfo());
        }
        KafkaUtils.setConsumerGroupId(container.get().getGroupId());
        try {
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
        } finally {
            KafkaUtils.clearConsumerGroupId();
        }
    }

    @SuppressWarnings("unchecked")
    private void deliver(ConsumerRecord<Object, Object> stored) {
        if (container.properties().getMessageListener() instanceof BatchGuard batches) {
            BatchInterceptor<Object, Object> interceptor = container.batchInterceptor();
            ConsumerRecords<Object, Object> batch = Batches.of(List.of(stored));
            batch = interceptor == null ? batch : interceptor.intercept(batch, NO_CONSUMER);
            records = batch == null ? List.of() : Batches.list(batch);
            if (batch != null
                    && batch.count() == 1
                    && batches.passesFilter(batch.iterator().next())) {
                through(() -> batches.convert(records, ack, null));
            }
            return;
        }
        RecordInterceptor<Object, Object> interceptor = container.recordInterceptor();
        try {
            ConsumerRecord<Object, Object> record =
                    interceptor == null ? stored : interceptor.intercept(stored, NO_CONSUMER);
            if (record != null) {
                records = List.of(record);
                through(() -> ((MessageListener<Object, Object>) container.listener()).onMessage(record, ack, null));
            }
        } finally {
            if (interceptor != null) {
                interceptor.afterRecord(stored, NO_CONSUMER);
            }
        }
    }

    /** A failure stays with the case, so the adapters see none. */
    @Override
    @Nullable
    Object arrive(ProxyMethodInvocation invocation) {
        ListenerCall call = new ListenerCall(guard, invocation, records, ack);
        Engine engine = call.handler().engine();
        if (engine.name().equals(replay.parked().scope())) {
            outcome = replay.run(call.operation(0), call);
        } else {
            Operation derived = call.operation(0);
            outcome = engine.deliver(
                    Operation.ofRecord(
                            derived.key(),
                            derived.fingerprint(),
                            replay.parked().position(),
                            derived.order(),
                            derived.messageId(),
                            replay::original),
                    call,
                    null);
            replay.deliveredElsewhere(outcome);
        }
        return outcome.result();
    }
}
