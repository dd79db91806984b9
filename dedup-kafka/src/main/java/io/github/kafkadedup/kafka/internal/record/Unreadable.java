package io.github.kafkadedup.kafka.internal.record;

import io.github.kafkadedup.core.spi.Failures;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.support.serializer.DeserializationException;
import org.springframework.kafka.support.serializer.SerializationUtils;
import org.springframework.messaging.converter.MessageConversionException;
import org.springframework.messaging.handler.invocation.MethodArgumentResolutionException;

/** Recognises records that cannot be deserialised or converted. Trying those again would change nothing. */
public final class Unreadable {
    public static final String HEADER_PREFIX = "springDeserializerException";

    private static final LogAccessor LOG = new LogAccessor(Unreadable.class);

    private Unreadable() {}

    /** Returns what an {@code ErrorHandlingDeserializer} left in place of a key or value, which only looks null. */
    static @Nullable DeserializationException inHeaders(ConsumerRecord<?, ?> record) {
        DeserializationException value = record.value() == null ? inHeader(record, HEADER_PREFIX + "Value") : null;
        return value == null && record.key() == null ? inHeader(record, HEADER_PREFIX + "Key") : value;
    }

    public static void throwIfMarked(ConsumerRecord<?, ?> record) {
        DeserializationException unread = inHeaders(record);
        if (unread != null) {
            throw unread;
        }
    }

    private static @Nullable DeserializationException inHeader(ConsumerRecord<?, ?> record, String name) {
        return record.headers().lastHeader(name) == null
                ? null
                : SerializationUtils.getExceptionFromHeader(record, name, LOG);
    }

    public static boolean caused(Throwable failure) {
        return Failures.chain(failure).stream()
                .anyMatch(cause -> cause instanceof DeserializationException
                        || cause instanceof org.springframework.kafka.support.converter.ConversionException
                        || cause instanceof MessageConversionException
                        || cause instanceof MethodArgumentResolutionException);
    }
}
