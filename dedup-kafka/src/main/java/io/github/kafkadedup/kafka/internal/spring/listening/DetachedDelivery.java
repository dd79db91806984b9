package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.record.Batches;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.source.Nacked;
import io.github.kafkadedup.kafka.internal.source.Received;
import io.github.kafkadedup.kafka.internal.spring.container.BatchAdapters;
import io.github.kafkadedup.kafka.internal.spring.container.RecordObserver;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.kafka.listener.BatchInterceptor;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.function.SingletonSupplier;

/**
 * Does what a container would for a record that runs away from its consumer's thread, on a lane or in a replay. It takes the
 * record through trace, Kafka transaction, interceptor, filter, converter, method and reply.
 */
final class DetachedDelivery {
    private static final Logger LOG = LoggerFactory.getLogger(DetachedDelivery.class);

    @SuppressWarnings("unchecked")
    private static final Consumer<Object, Object> NO_CONSUMER = (Consumer<Object, Object>) Proxy.newProxyInstance(
            DetachedDelivery.class.getClassLoader(), new Class<?>[] {Consumer.class}, (self, method, arguments) -> {
                if (method.getName().equals("toString")) {
                    return "no consumer";
                }
                throw new UnsupportedOperationException("A replayed or parallel record runs without its consumer");
            });

    private final ContainerSubscription subscription;
    private final SpringContainer container;
    private final boolean isReplay;
    private final Function<Received, Outcome<Object>> engine;
    private final HeldAck ack = new HeldAck(null);
    private @Nullable Outcome<Object> outcome;

    DetachedDelivery(ContainerSubscription subscription, boolean isReplay, Function<Received, Outcome<Object>> engine) {
        this.subscription = subscription;
        this.container = subscription.container();
        this.isReplay = isReplay;
        this.engine = engine;
    }

    /** Returns the failure that the listener's own error handler has not disposed of, or null. */
    @Nullable
    Throwable run(ConsumerRecord<Object, Object> record, int tryNumber, RecordObserver observer) {
        addHeaders(record, tryNumber);
        KafkaUtils.setConsumerGroupId(container.get().getGroupId());
        try {
            observer.observe(record, () -> inKafkaTransaction(record));
            return ack.nacked();
        } catch (RuntimeException | Error e) {
            return Wrappers.cause(e);
        } finally {
            KafkaUtils.clearConsumerGroupId();
        }
    }

    /** The calls outlast their way through the adapters, as those of a live group do. */
    static void receiveTogether(
            ContainerSubscription subscription,
            List<ConsumerRecord<Object, Object>> records,
            java.util.function.Consumer<IntFunction<@Nullable Received>> engine) {
        SpringContainer container = subscription.container();
        HeldAck ack = new HeldAck(null);
        BiFunction<List<ConsumerRecord<Object, Object>>, Runnable, Optional<ListenerCall>> arrive =
                (some, adapters) -> {
                    AtomicReference<@Nullable ListenerCall> call = new AtomicReference<>();
                    Dispatch.through(adapters, invocation -> {
                        call.set(subscription.call(invocation, some, ack));
                        return null;
                    });
                    return Optional.ofNullable(call.get());
                };
        Supplier<Optional<ListenerCall>> batch = SingletonSupplier.of(() -> {
            List<ConsumerRecord<Object, Object>> kept = interceptAndFilter(container, records);
            // Outcomes are matched with their records by index.
            return kept.size() != records.size()
                            || !IntStream.range(0, kept.size())
                                    .allMatch(i -> Positions.same(kept.get(i), records.get(i)))
                    ? Optional.empty()
                    : arrive.apply(kept, () -> BatchAdapters.of(container).convert(kept, ack, null));
        });
        KafkaUtils.setConsumerGroupId(container.get().getGroupId());
        try {
            engine.accept(index -> container.takesBatches()
                    ? batch.get().map(call -> call.receive(index)).orElse(null)
                    : arrive.apply(
                                    List.of(records.get(index)),
                                    () -> subscription.passToAdapters(records.get(index), ack))
                            .map(call -> call.receive(0))
                            .orElse(null));
        } finally {
            KafkaUtils.clearConsumerGroupId();
        }
    }

    private void addHeaders(ConsumerRecord<?, ?> record, int tryNumber) {
        if (container.properties().isDeliveryAttemptHeader()) {
            record.headers()
                    .remove(KafkaHeaders.DELIVERY_ATTEMPT)
                    .add(
                            KafkaHeaders.DELIVERY_ATTEMPT,
                            ByteBuffer.allocate(4).putInt(tryNumber).array());
        }
        if (container.get().getListenerInfo() != null) {
            record.headers()
                    .remove(KafkaHeaders.LISTENER_INFO)
                    .add(KafkaHeaders.LISTENER_INFO, container.get().getListenerInfo());
        }
    }

    private void inKafkaTransaction(ConsumerRecord<Object, Object> record) {
        PlatformTransactionManager kafka = container.transactionManager();
        if (kafka == null) {
            intercept(record);
            return;
        }
        new TransactionTemplate(kafka).executeWithoutResult(status -> {
            intercept(record);
            if (!(outcome instanceof Outcome.Ran || outcome instanceof Outcome.Duplicate)) {
                status.setRollbackOnly();
            }
        });
    }

    private void intercept(ConsumerRecord<Object, Object> polled) {
        if (container.takesBatches()) {
            interceptAsBatch(polled);
            return;
        }
        RecordInterceptor<Object, Object> interceptor =
                requireNonNullElse(container.recordInterceptor(), (record, consumer) -> record);
        try {
            interceptor.setupThreadState(NO_CONSUMER);
            ConsumerRecord<Object, Object> record = interceptor.intercept(polled, NO_CONSUMER);
            if (record != null) {
                dispatch(record, () -> subscription.passToAdapters(record, ack));
            }
            tell(() -> interceptor.success(polled, NO_CONSUMER));
        } catch (RuntimeException | Error e) {
            tell(() -> interceptor.failure(polled, Wrappers.asException(e), NO_CONSUMER));
            throw e;
        } finally {
            tell(() -> interceptor.afterRecord(polled, NO_CONSUMER));
            tell(() -> interceptor.clearThreadState(NO_CONSUMER));
        }
    }

    private void interceptAsBatch(ConsumerRecord<Object, Object> polled) {
        List<ConsumerRecord<Object, Object>> records = interceptAndFilter(container, List.of(polled));
        if (records.size() == 1) {
            dispatch(records.get(0), () -> BatchAdapters.of(container).convert(records, ack, null));
        }
    }

    private static List<ConsumerRecord<Object, Object>> interceptAndFilter(
            SpringContainer container, List<ConsumerRecord<Object, Object>> records) {
        BatchInterceptor<Object, Object> interceptor = container.internals().batchInterceptor(container.get());
        ConsumerRecords<Object, Object> batch = Batches.of(records);
        batch = interceptor == null ? batch : interceptor.intercept(batch, NO_CONSUMER);
        return batch == null ? List.of() : BatchAdapters.of(container).filter(Batches.list(batch));
    }

    /** It changes nothing for the record if the interceptor fails in hearing of it. */
    private static void tell(Runnable interceptor) {
        try {
            interceptor.run();
        } catch (RuntimeException e) {
            LOG.error("A RecordInterceptor has failed: {}", Failures.outline(e));
        }
    }

    /** A replay's failure stays with its case, so the listener's own error handler, which is among the adapters, sees none. */
    private void dispatch(ConsumerRecord<?, ?> record, Runnable adapters) {
        Dispatch.through(adapters, invocation -> {
            ListenerCall call = subscription.call(invocation, List.of(record), ack);
            if (isReplay) {
                call.storeReplyThrough(result -> Dispatch.through(adapters, again -> result));
            }
            outcome = engine.apply(call.receive(0));
            if (!isReplay && outcome instanceof Outcome.Failed<Object> failed && !(failed.cause() instanceof Nacked)) {
                throw failed.cause();
            }
            return call.hasReplied() ? null : outcome.result();
        });
        Throwable ofReplay = outcome instanceof Outcome.Failed<Object> failed
                ? failed.cause()
                : outcome instanceof Outcome.Parked<Object> doubt ? doubt.cause() : null;
        if (isReplay && ofReplay != null) {
            throw Wrappers.asException(ofReplay);
        }
    }
}
