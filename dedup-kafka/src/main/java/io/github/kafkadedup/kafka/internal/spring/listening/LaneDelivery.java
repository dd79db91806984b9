package io.github.kafkadedup.kafka.internal.spring.listening;

import static io.github.kafkadedup.kafka.internal.spring.listening.DetachedRecords.NO_CONSUMER;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.kafka.internal.source.Call;
import io.github.kafkadedup.kafka.internal.source.Nacked;
import io.github.kafkadedup.kafka.internal.spring.container.RecordObserver;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import java.util.List;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.RecordInterceptor;

/** Takes a live record through interceptor, filter, converter, method and reply, on a lane's thread. */
final class LaneDelivery {
    private final ContainerSubscription subscription;
    private final SpringContainer container;
    private final Function<Call, Outcome<Object>> engine;
    private final HeldAck ack = new HeldAck(null);
    private @Nullable Throwable failure;

    LaneDelivery(ContainerSubscription subscription, Function<Call, Outcome<Object>> engine) {
        this.subscription = subscription;
        this.container = subscription.container();
        this.engine = engine;
    }

    /** Returns the failure that the listener's own error handler has not disposed of, or null. */
    @Nullable
    Throwable run(ConsumerRecord<Object, Object> record, int tryNumber, RecordObserver observer) {
        try {
            DetachedRecords.asIfPolled(
                    container, record, tryNumber, () -> observer.observe(record, () -> intercept(record)));
        } catch (RuntimeException | Error e) {
            failure = Wrappers.cause(e);
        }
        return failure == null || failure instanceof Nacked ? ack.nacked() : failure;
    }

    private void intercept(ConsumerRecord<Object, Object> polled) {
        RecordInterceptor<Object, Object> interceptor = container.recordInterceptor();
        if (interceptor == null) {
            dispatch(polled);
            return;
        }
        interceptor.setupThreadState(NO_CONSUMER);
        try {
            ConsumerRecord<Object, Object> record = interceptor.intercept(polled, NO_CONSUMER);
            if (record != null) {
                dispatch(record);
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

    /** As in a container, it changes nothing for the record if the interceptor fails afterwards. */
    private static void tell(Runnable interceptor) {
        try {
            interceptor.run();
        } catch (RuntimeException e) {
            LoggerFactory.getLogger(LaneDelivery.class)
                    .error("A RecordInterceptor has failed: {}", Failures.outline(e));
        }
    }

    @SuppressWarnings("unchecked")
    private void dispatch(ConsumerRecord<Object, Object> record) {
        Dispatch.through(
                () -> ((MessageListener<Object, Object>) container.listener()).onMessage(record, ack, null),
                invocation -> {
                    Outcome<Object> outcome = engine.apply(
                            subscription.call(invocation, List.of(record), ack).receive(0));
                    if (outcome instanceof Outcome.Failed<Object> failed && !(failed.cause() instanceof Nacked)) {
                        throw failed.cause();
                    }
                    return outcome.result();
                });
    }
}
