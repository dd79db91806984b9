package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Work;
import java.lang.reflect.Type;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.kafka.listener.MessageListener;

/**
 * A record listener's poll in one transaction. The records go through Spring's adapters ahead of their turn, up to the
 * listener method, and the engine then runs the calls that arrived.
 */
final class Group implements Work {
    private final Deque<Member> waiting = new ArrayDeque<>();
    private final List<ListenerCall> calls = new ArrayList<>();

    /** One record of the group, and what became of it. */
    static final class Member extends Dispatch {
        private final ContainerGuard guard;
        private final ConsumerRecord<?, ?> record;
        final @Nullable HeldAck ack;

        @Nullable
        ListenerCall call;

        @Nullable
        Operation operation;

        @Nullable
        Outcome<Object> outcome;

        private @Nullable RuntimeException thrown;

        private Member(ContainerGuard guard, ConsumerRecord<?, ?> record, boolean manualAcks) {
            this.guard = guard;
            this.record = record;
            this.ack = manualAcks ? new HeldAck(null) : null;
        }

        @Override
        @Nullable
        Object arrive(ProxyMethodInvocation invocation) {
            ListenerCall arrived = new ListenerCall(guard, invocation, List.of(record), ack);
            operation = arrived.operation(0);
            call = arrived;
            return null;
        }

        /** For a record that was filtered out, or failed before it got to the listener. */
        void repeatWhatAdaptersDid() {
            if (thrown != null) {
                throw thrown;
            }
            if (ack != null) {
                ack.finish(true, true);
            }
        }
    }

    @SuppressWarnings("unchecked")
    Group(
            ContainerGuard guard,
            MessageListener<Object, Object> adapters,
            List<ConsumerRecord<?, ?>> records,
            boolean manualAcks,
            @Nullable Consumer<?, ?> consumer) {
        List<Member> arrived = new ArrayList<>();
        List<Operation> operations = new ArrayList<>();
        for (ConsumerRecord<?, ?> record : records) {
            // The group ends at a record that will be parked, since those behind it may have to be held.
            if (!waiting.isEmpty() && (waiting.getLast().thrown != null || Unreadable.inHeaders(record) != null)) {
                break;
            }
            Member member = new Member(guard, record, manualAcks);
            waiting.add(member);
            try {
                member.through(() -> adapters.onMessage((ConsumerRecord<Object, Object>) record, member.ack, consumer));
            } catch (RuntimeException e) {
                member.thrown = e;
            }
            if (member.call != null) {
                arrived.add(member);
                calls.add(member.call);
                operations.add(member.operation);
            }
        }
        List<Outcome<Object>> outcomes = guard.firstScope().engine().deliver(operations, this);
        for (int i = 0; i < outcomes.size(); i++) {
            arrived.get(i).outcome = outcomes.get(i);
        }
    }

    /** Returns the next member if it is this record's, and otherwise null. */
    @Nullable
    Member take(ConsumerRecord<?, ?> record) {
        Member next = waiting.poll();
        return next != null && Positions.same(next.record, record) ? next : null;
    }

    @Override
    public @Nullable Object run(List<Integer> indexes) throws Throwable {
        return calls.get(indexes.get(0)).run(List.of(0));
    }

    @Override
    public boolean canRunAgain(int index) {
        return calls.get(index).canRunAgain(0);
    }

    @Override
    public @Nullable Type resultType() {
        return calls.get(0).resultType();
    }
}
