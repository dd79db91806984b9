package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.Deduplicated;
import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.core.MethodParameter;
import org.springframework.core.ResolvableType;
import org.springframework.kafka.listener.adapter.ConsumerRecordMetadata;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaNull;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.messaging.support.MessageHeaderAccessor;
import org.springframework.util.Assert;

/** The shape of a listener method: where its payload is, what it returns, and whether that can keep the promise. */
public final class ListenerMethod {
    private static final List<Class<?>> NOT_PAYLOADS = List.of(
            Acknowledgment.class, ConsumerRecordMetadata.class, MessageHeaders.class, MessageHeaderAccessor.class);

    private final GuardedMethod guarded;
    private final Deduplicated annotation;
    private final boolean takesBatches;
    private final boolean isFunction;
    private final @Nullable Method reconciler;
    private final int payloadIndex;
    private final Class<?> payloadType;
    private final @Nullable Type resultType;

    /** Takes the type of the payload's parameter where the method cannot tell it, and otherwise null. */
    public ListenerMethod(
            GuardedMethod guarded, Deduplicated annotation, @Nullable ResolvableType parameter, boolean takesBatches) {
        this.guarded = guarded;
        this.annotation = annotation;
        this.takesBatches = takesBatches;
        this.reconciler = guarded.reconciler(annotation.reconciler());
        Method method = guarded.method();
        Assert.state(
                Stream.of(method.getParameterTypes()).noneMatch(Consumer.class::isAssignableFrom),
                "with the Consumer it could commit or seek ahead of the database, and a replay has none to give it."
                        + " Take an Acknowledgment instead, or implement ConsumerSeekAware");
        payloadIndex = IntStream.range(0, method.getParameterCount())
                .boxed()
                .filter(index -> isPayload(parameter(index)))
                .min(Comparator.comparing(index -> rank(parameter(index))))
                .orElse(-1);
        payloadType = payloadIndex < 0
                ? Object.class
                : findPayloadType(requireNonNullElseGet(
                        parameter, () -> ResolvableType.forMethodParameter(parameter(payloadIndex))));
        isFunction = method.getName().equals("apply")
                && Function.class.isAssignableFrom(method.getDeclaringClass())
                && Stream.of("KafkaListener", "KafkaListeners", "KafkaHandler").noneMatch(guarded::hasAnnotationNamed);
        resultType = isFunction || method.getReturnType() == void.class
                ? null
                : guarded.returnType().getType();
        if (takesBatches) {
            checkBatch(method);
        } else if (resultType != null) {
            Assert.state(
                    !method.getReturnType().isPrimitive() && isStorable(guarded.returnType()),
                    "its result is stored for duplicates, and " + guarded.returnType() + " cannot be read"
                            + " back from that. Return a class, a record or an interface of your own, or a collection of them");
        }
    }

    private MethodParameter parameter(int index) {
        return guarded.parameter(index);
    }

    private static boolean isPayload(MethodParameter parameter) {
        return !parameter.hasParameterAnnotation(org.springframework.messaging.handler.annotation.Header.class)
                && !parameter.hasParameterAnnotation(org.springframework.messaging.handler.annotation.Headers.class)
                && NOT_PAYLOADS.stream().noneMatch(type -> type.isAssignableFrom(parameter.getParameterType()));
    }

    /** The converted payload goes before the raw record. */
    private static int rank(MethodParameter parameter) {
        return parameter.hasParameterAnnotation(Payload.class)
                ? 0
                : parameter.getParameterType() == ConsumerRecord.class ? 2 : 1;
    }

    private void checkBatch(Method method) {
        Assert.state(
                resultType == null,
                "a batch's reply belongs to no single record, so it could not be sent again for a duplicate."
                        + " Return void, or use a record listener");
        Class<?> batch = payloadIndex < 0 ? void.class : parameter(payloadIndex).getParameterType();
        boolean listed = batch == List.class || batch == ConsumerRecords.class || batch == Message.class;
        Assert.state(
                listed
                        && Stream.of(method.getParameterTypes())
                                .noneMatch(type -> type.isArray() || Set.class.isAssignableFrom(type)),
                "a batch must come as a List or ConsumerRecords, and its headers as Lists, so that duplicates can be"
                        + " taken out of it");
    }

    private static boolean isStorable(ResolvableType type) {
        Class<?> raw = type.toClass();
        if (raw.isArray()) {
            return raw.getComponentType().isPrimitive() || isStorable(type.getComponentType());
        }
        if (Collection.class.isAssignableFrom(raw)) {
            return isStorable(type.asCollection().getGeneric(0));
        }
        return raw != Object.class && !Message.class.isAssignableFrom(raw) && raw != ProducerRecord.class;
    }

    /** Returns the declared class of one record's value. */
    public Class<?> payloadType() {
        return payloadType;
    }

    private Class<?> findPayloadType(ResolvableType parameter) {
        ResolvableType type = parameter;
        for (boolean mayBeList = takesBatches; ; ) {
            Class<?> raw = type.toClass();
            if (raw == ConsumerRecord.class || raw == ConsumerRecords.class) {
                return type.getGeneric(1).toClass();
            }
            if (raw != Message.class && raw != Optional.class && !(mayBeList && raw == List.class)) {
                return raw;
            }
            mayBeList &= raw != List.class;
            type = type.getGeneric(0);
        }
    }

    /** Returns each record's payload as the listener would see it, and null where it would see none. */
    List<@Nullable Object> payloads(@Nullable Object[] arguments, List<? extends ConsumerRecord<?, ?>> records) {
        Object argument = payloadIndex < 0 ? records.get(0) : arguments[payloadIndex];
        List<@Nullable Object> payloads = new ArrayList<>(records.size());
        if (takesBatches) {
            ((Iterable<?>) requireNonNull(unwrap(argument))).forEach(element -> payloads.add(unwrap(element)));
        } else {
            payloads.add(unwrap(argument));
        }
        Assert.state(
                payloads.size() == records.size(), "The batch's converter did not give one payload for each record");
        return payloads;
    }

    private static @Nullable Object unwrap(@Nullable Object argument) {
        if (argument instanceof ConsumerRecord<?, ?> record) {
            return record.value();
        }
        Object payload = argument instanceof Message<?> message ? message.getPayload() : argument;
        return payload instanceof KafkaNull
                ? null
                : payload instanceof Optional<?> optional ? optional.orElse(null) : payload;
    }

    public GuardedMethod guarded() {
        return guarded;
    }

    public Deduplicated annotation() {
        return annotation;
    }

    public boolean replies() {
        return resultType != null && guarded.hasAnnotationNamed("SendTo");
    }

    /** Tells whether its result goes to an output binding. That is a stored send, so no duplicate needs the result. */
    boolean isFunction() {
        return isFunction;
    }

    boolean takesBatches() {
        return takesBatches;
    }

    @Nullable
    Method reconciler() {
        return reconciler;
    }

    @Nullable
    Type resultType() {
        return resultType;
    }
}
