package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.record.Batches;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.source.Nacked;
import io.github.kafkadedup.kafka.internal.source.Received;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.support.KafkaNull;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.support.GenericMessage;
import org.springframework.messaging.support.MessageHeaderAccessor;

/** One arrival at a listener method, as work that the engine may run, run again for fewer records, or skip. */
final class ListenerCall implements Work {

    private final GuardedListener handler;
    private final ProxyMethodInvocation invocation;
    private final List<? extends ConsumerRecord<?, ?>> records;
    private final List<@Nullable Object> payloads;
    private final @Nullable HeldAck ack;
    private @Nullable Predicate<Object> replier;
    private boolean replied;

    ListenerCall(
            GuardedListener handler,
            ProxyMethodInvocation invocation,
            List<? extends ConsumerRecord<?, ?>> records,
            @Nullable HeldAck ack) {
        this.handler = handler;
        this.invocation = invocation;
        this.records = records;
        this.payloads = handler.method().payloads(invocation.getArguments(), records);

        this.ack = ack;
    }

    /** Returns one record's part of this call, and throws if the record could not be read. */
    Received receive(int index) {
        ConsumerRecord<?, ?> record = records.get(index);
        Object payload = payloads.get(index);
        if (payload == null && record.value() != null && takesBatches()) {
            throw new org.springframework.messaging.converter.MessageConversionException(
                    "The batch's converter could not read the record");
        }
        // A record with a value is no tombstone, even where the converter makes null of it.
        return new Received(handler.scope(), record, payload != null ? payload : record.value(), this, index);
    }

    @Override
    public @Nullable Object run(List<Integer> indexes) throws Throwable {
        if (ack != null) {
            ack.hold();
        }
        Object result = invocation.invocableClone(arguments(indexes)).proceed();
        if (ack != null) {
            ack.throwIfNacked();
        }
        storeReply(result);
        return handler.method().isFunction() ? null : result;
    }

    /**
     * Has the reply stored with the work's success. A live record comes again if its instance dies before the reply, but
     * a case is closed by then.
     *
     * @param replier sends a reply, and tells whether it got that far
     */
    void storeReplyThrough(Predicate<Object> replier) {
        this.replier = sendsResult() ? replier : null;
    }

    private boolean sendsResult() {
        return handler.method().replies() || handler.method().isFunction();
    }

    boolean hasReplied() {
        return replied;
    }

    private void storeReply(@Nullable Object result) throws Throwable {
        Predicate<Object> reply = replier;
        if (reply != null && result != null) {
            Sends sends = Sends.current();
            sends.setRefusal(null);
            replied = sends.during(Sends.Mode.STORED, () -> reply.test(result));
            // Spring swallows the failure of a reply.
            RuntimeException refusal = sends.refusal();
            if (refusal != null) {
                throw refusal;
            }
        }
    }

    @Override
    public boolean takesBatches() {
        return handler.method().takesBatches();
    }

    @Override
    public @Nullable Type resultType() {
        return handler.method().resultType();
    }

    @Override
    public boolean repeatsResult() {
        return handler.method().replies();
    }

    @Override
    public int blame(List<Integer> indexes, Throwable failure) {
        BatchListenerFailedException named = Failures.find(failure, BatchListenerFailedException.class);
        ConsumerRecord<?, ?> record = named == null ? null : named.getRecord();
        if (record != null) {
            return IntStream.range(0, indexes.size())
                    .filter(i -> Positions.same(record, records.get(indexes.get(i))))
                    .findFirst()
                    .orElse(-1);
        }
        int index = failure instanceof Nacked nacked ? nacked.index : named == null ? -1 : named.getIndex();
        return index < indexes.size() ? index : -1;
    }

    @Override
    public @Nullable Verdict reconcile(int index) throws Throwable {
        Verdict verdict =
                GuardedMethod.ask(requireNonNull(handler.method().reconciler()), invocation, arguments(List.of(index)));
        if (verdict != null && verdict.kind() == Verdict.Kind.HAPPENED && sendsResult()) {
            if (verdict.result() == null) {
                throw new NeedsPerson(
                        "The reconciler says that it happened, but gives no result for the listener's reply."
                                + " Have it return Verdict.happened(result), and reconcile again");
            }
            storeReply(verdict.result());
            return handler.method().isFunction() ? Verdict.happened() : verdict;
        }
        return verdict;
    }

    private @Nullable Object[] arguments(List<Integer> indexes) {
        if (!takesBatches()) {
            return invocation.getArguments();
        }

        return Stream.of(invocation.getArguments())
                .map(argument -> narrow(argument, indexes))
                .toArray();
    }

    /** Keeps the chosen records in each list that runs parallel to the batch, wherever in the arguments that is. */
    private @Nullable Object narrow(@Nullable Object argument, List<Integer> indexes) {
        if (argument instanceof List<?> list && list.size() == records.size()) {
            return handOut(indexes.stream().map(list::get).toList());
        }
        if (argument instanceof ConsumerRecords) {
            return Batches.of(indexes.stream().map(records::get).toList(), this::handOut);
        }
        if (argument instanceof Message<?> message) {
            return new GenericMessage<>(
                    requireNonNull(narrow(message.getPayload(), indexes)),
                    narrowHeaders(message.getHeaders(), indexes));
        }
        if (argument instanceof MessageHeaderAccessor accessor) {
            return new MessageHeaderAccessor(
                    new GenericMessage<>(KafkaNull.INSTANCE, narrowHeaders(accessor.toMap(), indexes)));
        }
        return argument instanceof Map<?, ?> headers ? narrowHeaders(headers, indexes) : argument;
    }

    private <T> List<T> handOut(List<T> elements) {
        return handler.method().annotation().effects() == Effects.EXTERNAL
                ? new ClaimedList<>(elements)
                : new ArrayList<>(elements);
    }

    private MessageHeaders narrowHeaders(Map<?, ?> headers, List<Integer> indexes) {
        Map<String, Object> narrowed = new HashMap<>();
        headers.forEach((name, value) -> narrowed.put(name.toString(), narrow(value, indexes)));
        return new MessageHeaders(narrowed);
    }
}
