package io.github.kafkadedup.kafka.internal.record;

import io.github.kafkadedup.core.spi.failure.Failures;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.apache.kafka.common.errors.RetriableException;
import org.jspecify.annotations.Nullable;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.support.serializer.DeserializationException;
import org.springframework.kafka.support.serializer.SerializationUtils;
import org.springframework.messaging.converter.MessageConversionException;
import org.springframework.messaging.handler.invocation.MethodArgumentResolutionException;

/** Recognises records that cannot be deserialised or converted, and whether another try could change that. */
public final class Unreadable {
    public static final String HEADER_PREFIX = "springDeserializerException";

    private static final LogAccessor LOG = new LogAccessor(Unreadable.class);
    private static final List<Class<?>> OF_READING = List.of(
            RecordDeserializationException.class,
            DeserializationException.class,
            org.springframework.kafka.support.converter.ConversionException.class,
            MessageConversionException.class,
            MethodArgumentResolutionException.class);
    private static final List<Class<?>> PASSING =
            List.of(RetriableException.class, java.util.concurrent.TimeoutException.class);
    // Parsers report bad bytes as I/O errors. By name, since the application need not have any of these libraries.
    private static final Set<String> BAD_BYTES = Set.of(
            "JsonProcessingException",
            "MalformedJsonException",
            "JsonDataException",
            "JsonEncodingException",
            "InvalidProtocolBufferException",
            "InvalidNumberEncodingException",
            "EOFException",
            "CharConversionException",
            "CharacterCodingException",
            "UTFDataFormatException",
            "ObjectStreamException",
            "ZipException");

    private Unreadable() {}

    /** Returns what an {@code ErrorHandlingDeserializer} left in place of a key or value, which only looks null. */
    static @Nullable DeserializationException inHeaders(ConsumerRecord<?, ?> record) {
        DeserializationException value = record.value() == null ? inHeader(record, HEADER_PREFIX + "Value") : null;
        return value == null ? ofKey(record) : value;
    }

    private static @Nullable DeserializationException ofKey(ConsumerRecord<?, ?> record) {
        return record.key() == null ? inHeader(record, HEADER_PREFIX + "Key") : null;
    }

    /** Tells whether some of the records are flagged as unreadable, and all of those for good. */
    public static boolean areFlaggedForGood(List<ConsumerRecord<?, ?>> records) {
        List<DeserializationException> flags = records.stream()
                .flatMap(record -> Stream.ofNullable(inHeaders(record)))
                .toList();
        return !flags.isEmpty() && flags.stream().allMatch(Unreadable::forGood);
    }

    public static void throwIfFlagged(ConsumerRecord<?, ?> record) {
        DeserializationException unread = inHeaders(record);
        if (unread != null) {
            throw unread;
        }
    }

    /** Returns the flag of a record whose key or value may be readable later, or null. */
    public static @Nullable RuntimeException flagThatMayPass(ConsumerRecord<?, ?> record) {
        if (record.key() != null && record.value() != null) {
            return null;
        }
        return Stream.of(ofKey(record), inHeaders(record))
                .filter(flag -> flag != null && mayPass(flag))
                .findFirst()
                .orElse(null);
    }

    /** A case without its Kafka key holds nothing back, so later records of that key would overtake it. */
    public static void throwIfKeyMayBeReadLater(ConsumerRecord<?, ?> record) {
        DeserializationException unread = ofKey(record);
        if (unread != null && mayPass(unread)) {
            throw unread;
        }
    }

    private static @Nullable DeserializationException inHeader(ConsumerRecord<?, ?> record, String name) {
        return record.headers().lastHeader(name) == null
                ? null
                : SerializationUtils.getExceptionFromHeader(record, name, LOG);
    }

    /** Tells whether a deserializer or converter has refused the record itself. */
    public static boolean forGood(Throwable failure) {
        return hasCause(failure, OF_READING) && !mayPass(failure);
    }

    /** Tells whether a failure to read comes from something else being away, such as a schema registry. */
    public static boolean mayPass(Throwable failure) {
        // The outermost decides: a connection that is dropped gives an I/O error that an EOFException has caused.
        IOException outermost = Failures.find(failure, IOException.class);
        return hasCause(failure, PASSING)
                || (outermost != null
                        && Stream.<Class<?>>iterate(outermost.getClass(), Objects::nonNull, Class::getSuperclass)
                                .noneMatch(type -> BAD_BYTES.contains(type.getSimpleName())));
    }

    private static boolean hasCause(Throwable failure, List<Class<?>> types) {
        return Failures.chain(failure).stream()
                .anyMatch(cause -> types.stream().anyMatch(type -> type.isInstance(cause)));
    }
}
