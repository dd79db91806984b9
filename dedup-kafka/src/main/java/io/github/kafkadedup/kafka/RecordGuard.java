package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.LookAhead;
import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Outcome;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.kafka.listener.AcknowledgingConsumerAwareMessageListener;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.support.Acknowledgment;

/** Stands in front of a record listener's adapters. It has the raw record, and turns an outcome into Kafka's terms. */
final class RecordGuard extends SeekAwareGuard implements AcknowledgingConsumerAwareMessageListener<Object, Object> {
    private final MessageListener<Object, Object> adapters;
    private final boolean groupCommit;

    @SuppressWarnings("unchecked")
    RecordGuard(ContainerGuard guard, boolean groupCommit) {
        super(guard);
        this.adapters = (MessageListener<Object, Object>) guard.container().listener();
        this.groupCommit = groupCommit;
    }

    @Override
    public void onMessage(
            ConsumerRecord<Object, Object> record, @Nullable Acknowledgment ack, @Nullable Consumer<?, ?> consumer) {
        Poll poll = Poll.at(record);
        boolean settled = false;
        try {
            Turn turn =
                    groupCommit ? inGroup(poll, record, ack, consumer) : alone(poll, record, HeldAck.of(ack), consumer);
            // Thrown out here, where no KafkaListenerErrorHandler can swallow it.
            if (turn.deferred) {
                throw Deferral.of(record);
            }
            settled = turn.settled;
        } finally {
            poll.finishRecord(settled);
        }
    }

    private Turn alone(
            Poll poll,
            ConsumerRecord<Object, Object> record,
            @Nullable HeldAck ack,
            @Nullable Consumer<?, ?> consumer) {
        Turn turn = new Turn(record, ack) {
            @Override
            @Nullable
            Object arrive(ProxyMethodInvocation invocation) throws Throwable {
                ListenerCall call = new ListenerCall(guard, invocation, List.of(record), ack);
                LookAhead ahead = guard.hasOneScope() ? poll.lookAhead(guard, call.handler()) : null;
                Operation operation = call.operation(0, poll::derived);
                return answer(call, operation, call.handler().engine().deliver(operation, call, ahead));
            }
        };
        turn.through(() -> adapters.onMessage(record, ack, consumer));
        return turn;
    }

    /** The group has committed before the container comes to its records, so no offset, ack or reply gets ahead. */
    private Turn inGroup(
            Poll poll,
            ConsumerRecord<Object, Object> record,
            @Nullable Acknowledgment ack,
            @Nullable Consumer<?, ?> consumer) {
        Group.Member member =
                poll.member(record, records -> new Group(guard, adapters, records, ack != null, consumer));
        HeldAck held = member.ack;
        if (held != null) {
            held.aim(ack);
        }
        Turn turn = new Turn(record, held) {
            @Override
            @Nullable
            Object arrive(ProxyMethodInvocation invocation) throws Throwable {
                return answer(
                        requireNonNull(member.call), requireNonNull(member.operation), requireNonNull(member.outcome));
            }
        };
        if (member.call == null || member.operation == null || member.outcome == null) {
            member.repeatWhatAdaptersDid();
        } else if (member.call.resultType() == null && !(member.outcome instanceof Outcome.Failed)) {
            turn.settle(member.outcome);
        } else {
            // The adapters send a reply, and hand a failure to the listener's own error handler.
            turn.through(() -> adapters.onMessage(record, held, consumer));
            turn.deferred |= !turn.arrived && !member.outcome.isSettled();
        }
        return turn;
    }

    /** One record's turn with the container. */
    private abstract class Turn extends Dispatch {
        private final ConsumerRecord<?, ?> record;
        private final @Nullable HeldAck ack;
        boolean deferred;
        boolean settled = true;

        Turn(ConsumerRecord<?, ?> record, @Nullable HeldAck ack) {
            this.record = record;
            this.ack = ack;
        }

        /** Returns or throws what the adapters shall take for the listener's own answer. */
        @Nullable
        Object answer(ListenerCall call, Operation operation, Outcome<Object> outcome) throws Throwable {
            settle(outcome);
            if (outcome instanceof Outcome.Failed<Object> failed) {
                if (ack == null || !(failed.cause() instanceof HeldAck.Nacked nacked)) {
                    guard.failures().remember(record, call.handler().scope(), operation);
                    throw failed.cause();
                }
                ack.nack(nacked.sleep);
            }
            return outcome.result();
        }

        void settle(Outcome<Object> outcome) {
            deferred = guard.failures().mustComeAgain(outcome);
            settled = outcome.isSettled() && !deferred;
            if (ack != null) {
                ack.finish(settled, outcome instanceof Outcome.Ran);
            }
        }
    }
}
