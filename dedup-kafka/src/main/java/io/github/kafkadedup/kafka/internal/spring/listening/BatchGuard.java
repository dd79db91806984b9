package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.kafka.internal.record.Batches;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import io.github.kafkadedup.kafka.internal.source.Nacked;
import io.github.kafkadedup.kafka.internal.source.PollProcessor;
import io.github.kafkadedup.kafka.internal.spring.container.BatchAdapters;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.kafka.listener.BatchAcknowledgingConsumerAwareMessageListener;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.support.Acknowledgment;

/** Stands in front of a batch listener's adapters, and turns what becomes of a batch into Spring's terms. */
public final class BatchGuard extends SeekAwareGuard
        implements BatchAcknowledgingConsumerAwareMessageListener<Object, Object> {
    private final BatchAdapters adapters;

    public BatchGuard(ContainerSubscription subscription) {
        super(subscription);
        this.adapters = BatchAdapters.of(subscription.container());
    }

    @Override
    public boolean wantsPollResult() {
        return adapters.converter().wantsPollResult();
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

    /** Goes through the adapters again only where they, or the listener's own error handler, have cut the batch short. */
    private void deliver(List<ConsumerRecord<?, ?>> all, @Nullable HeldAck ack, @Nullable Consumer<?, ?> consumer) {
        boolean singly = false;
        boolean listenerRan = false;
        for (int next = 0; next < all.size(); ) {
            List<ConsumerRecord<?, ?>> records = all.subList(next, singly ? next + 1 : all.size());
            Conversion conversion = new Conversion(ack);
            // Only then is the listener given one record at a time, so that it cannot have changed those behind it.
            boolean inOutage = subscription.retries().parksAtOnce();
            try {
                conversion.run(records, consumer);
            } catch (RuntimeException | Error thrown) {
                RuntimeException failure = Wrappers.asException(thrown);
                if (conversion.processor != null) {
                    parkOrThrow(inOutage ? conversion.stop : null, failure);
                    next = indexOf(requireNonNull(conversion.stop), all) + 1;
                    continue;
                }
                // The filter or the converter has failed the whole batch, so its records go one by one.
                if (records.size() > 1) {
                    singly = true;
                    continue;
                }
                handOverOrPark(records.get(0), failure);
            }
            listenerRan = conversion.processor != null && conversion.processor.anyRan();
            PollProcessor.Result stop = conversion.stop;
            if (stop == null) {
                next += records.size();
                continue;
            }
            int index = indexOf(stop, all);
            if (stop.failure() == null || stop.operation() == null) {
                throw Deferral.of(stop.record());
            }
            if (ack != null && stop.failure() instanceof Nacked nack) {
                ack.finish(false, false);
                ack.nack(index, nack.sleep);
                return;
            }
            // A KafkaListenerErrorHandler that swallows a failure disposes of that record, not of those behind it.
            next = index + 1;
        }
        if (ack != null) {
            ack.finish(true, listenerRan);
        }
    }

    private static int indexOf(PollProcessor.Result result, List<ConsumerRecord<?, ?>> all) {
        return IntStream.range(0, all.size())
                .filter(i -> Positions.same(all.get(i), result.record()))
                .findFirst()
                .orElseThrow();
    }

    private void parkOrThrow(PollProcessor.@Nullable Result withoutTry, RuntimeException failure) {
        if (withoutTry == null || !subscription.parksInPassing(withoutTry.record())) {
            throw failure;
        }
        if (!subscription.retries().retryOrPark(withoutTry.record(), Wrappers.cause(failure))) {
            throw Deferral.of(withoutTry.record());
        }
    }

    private void handOverOrPark(ConsumerRecord<?, ?> record, RuntimeException failure) {
        if (subscription.hasOwnErrorHandling() && !Unreadable.forGood(failure)) {
            throw new BatchListenerFailedException("The record failed", failure, record);
        }
        if (!subscription.retries().retryOrPark(record, Wrappers.cause(failure))) {
            throw Deferral.of(record);
        }
    }

    /** One way of some records through the filter and the converter to the listener. */
    private final class Conversion {
        private final @Nullable HeldAck ack;
        private @Nullable PollProcessor processor;
        private PollProcessor.@Nullable Result stop;

        Conversion(@Nullable HeldAck ack) {
            this.ack = ack;
        }

        void run(List<ConsumerRecord<?, ?>> given, @Nullable Consumer<?, ?> consumer) {
            List<ConsumerRecord<Object, Object>> records = adapters.filter(given);
            if (ack != null) {
                ack.hold();
            }
            if (!records.isEmpty()) {
                Dispatch.through(
                        () -> adapters.convert(records, ack, consumer), invocation -> arrive(invocation, records));
            }
        }

        /** A record that cannot be read is parked whatever handler there is, since the listener would take it for a tombstone. */
        private @Nullable Object arrive(
                ProxyMethodInvocation invocation, List<ConsumerRecord<Object, Object>> records) {
            processor = new PollProcessor(subscription, records, true);
            stop = processor.processAll(
                    subscription.call(invocation, records, ack)::receive,
                    (failed, cause) ->
                            failed.operation() == null && subscription.retries().retryOrPark(failed.record(), cause));
            Throwable cause = stop == null || stop.operation() == null ? null : stop.failure();
            if (stop == null || cause == null || (ack != null && cause instanceof Nacked)) {
                return null;
            }
            // Everything in front of the record is settled, so the container may commit up to it.
            Throwable reason =
                    cause instanceof BatchListenerFailedException ? requireNonNullElse(cause.getCause(), cause) : cause;
            throw new BatchListenerFailedException("The record failed", reason, stop.record());
        }
    }
}
