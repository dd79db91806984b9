package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import io.github.kafkadedup.kafka.internal.source.Nacked;
import io.github.kafkadedup.kafka.internal.source.PollProcessor;
import io.github.kafkadedup.kafka.internal.source.Received;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.listener.AcknowledgingConsumerAwareMessageListener;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.support.Acknowledgment;

/** Stands in front of a record listener's adapters. It has the raw record, and turns an outcome into Spring's terms. */
public final class RecordGuard extends SeekAwareGuard
        implements AcknowledgingConsumerAwareMessageListener<Object, Object> {
    private final MessageListener<Object, Object> adapters;
    private final boolean groupCommit;

    @SuppressWarnings("unchecked")
    public RecordGuard(ContainerSubscription subscription, boolean groupCommit) {
        super(subscription);
        this.adapters =
                (MessageListener<Object, Object>) subscription.container().listener();
        this.groupCommit = groupCommit;
    }

    @Override
    public void onMessage(
            ConsumerRecord<Object, Object> record, @Nullable Acknowledgment ack, @Nullable Consumer<?, ?> consumer) {
        WatchedPoll poll = WatchedPoll.at(record);
        PollProcessor processor = poll.processor(subscription, groupCommit);
        poll.listenerFailed = false;
        try {
            // Thrown out here, where no KafkaListenerErrorHandler can swallow it.
            if (groupCommit
                    ? inGroup(poll, processor, ack, consumer)
                    : alone(poll.index, processor, record, HeldAck.of(ack), consumer)) {
                throw Deferral.of(record);
            }
        } catch (RuntimeException | Error e) {
            processor.forget();
            poll.listenerFailed = true;
            parkOrThrow(record, ack, Wrappers.asException(e));
            poll.listenerFailed = false;
        } finally {
            if (poll.index == poll.records.size() - 1) {
                WatchedPoll.end();
            }
        }
    }

    private void parkOrThrow(ConsumerRecord<?, ?> record, @Nullable Acknowledgment ack, RuntimeException failure) {
        boolean hasNoTry = !(failure instanceof Deferral)
                && (Unreadable.forGood(failure) || subscription.retries().parksAtOnce());
        if (!hasNoTry || !subscription.parksInPassing(record)) {
            throw failure;
        }
        if (!subscription.retries().retryOrPark(record, Wrappers.cause(failure))) {
            throw Deferral.of(record);
        }
        if (ack != null) {
            ack.acknowledge();
        }
    }

    /** Tells whether the record must come again. */
    private boolean alone(
            int index,
            PollProcessor processor,
            ConsumerRecord<?, ?> record,
            @Nullable HeldAck ack,
            @Nullable Consumer<?, ?> consumer) {
        AtomicBoolean comesAgain = new AtomicBoolean();
        convert(record, ack, consumer, invocation -> {
            ListenerCall call = subscription.call(invocation, List.of(record), ack);
            PollProcessor.Result result = processor.process(index, unused -> call.receive(0));
            comesAgain.set(finish(result, ack));
            return answer(result, ack);
        });
        return comesAgain.get();
    }

    /**
     * The poll's records go through Spring's adapters ahead of their turn, up to the listener method. The group has
     * committed before the container comes to them, so no offset, ack or reply gets ahead.
     */
    private boolean inGroup(
            WatchedPoll poll,
            PollProcessor processor,
            @Nullable Acknowledgment ack,
            @Nullable Consumer<?, ?> consumer) {
        PollProcessor.Result result = processor.process(poll.index, index -> {
            HeldAck notes = ack == null ? null : new HeldAck(null);
            poll.acks.compute(index, (unused, earlier) -> notes);
            AtomicReference<@Nullable Received> arrived = new AtomicReference<>();
            convert(poll.records.get(index), notes, consumer, invocation -> {
                arrived.set(subscription
                        .call(invocation, List.of(poll.records.get(index)), notes)
                        .receive(0));
                return null;
            });
            return arrived.get();
        });
        HeldAck held = poll.acks.remove(poll.index);
        if (held != null) {
            held.aim(ack);
        }
        if (result.call() == null && result.failure() instanceof RuntimeException fromAdapters) {
            throw fromAdapters;
        }
        boolean comesAgain = finish(result, held);
        if (result.call() == null || (result.call().work().resultType() == null && result.failure() == null)) {
            return comesAgain;
        }
        // The adapters send a reply, and hand a failure to the listener's own error handler.
        boolean arrived = convert(result.record(), held, consumer, invocation -> answer(result, held));
        return comesAgain || (!arrived && !result.isSettled());
    }

    @SuppressWarnings("unchecked")
    private boolean convert(
            ConsumerRecord<?, ?> record,
            @Nullable HeldAck ack,
            @Nullable Consumer<?, ?> consumer,
            Dispatch.Arrival arrival) {
        return Dispatch.through(
                () -> adapters.onMessage((ConsumerRecord<Object, Object>) record, ack, consumer), arrival);
    }

    /** Passes on the acknowledgment, and tells whether the record must come again. */
    private boolean finish(PollProcessor.Result result, @Nullable HeldAck ack) {
        // A doubtful attempt's Kafka transaction must abort too. Its record then comes again, and is skipped.
        boolean comesAgain = result.outcome() instanceof Outcome.Deferred
                || (subscription.isTransactional()
                        && result.outcome() instanceof Outcome.Parked<Object> parked
                        && parked.cause() != null);
        if (ack != null) {
            ack.finish(
                    result.isSettled() && !comesAgain,
                    result.outcome() == null || result.outcome() instanceof Outcome.Ran);
        }
        return comesAgain;
    }

    /** Returns or throws what the adapters shall take for the listener's own answer. */
    private static @Nullable Object answer(PollProcessor.Result result, @Nullable HeldAck ack) throws Throwable {
        Throwable failure = result.failure();
        if (ack != null && failure instanceof Nacked nacked) {
            ack.nack(nacked.sleep);
        } else if (failure != null) {
            throw failure;
        }
        return requireNonNull(result.outcome()).result();
    }
}
