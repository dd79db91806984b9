package io.github.kafkadedup.kafka.internal.record;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Original.Kept;
import io.github.kafkadedup.core.spi.content.Content;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.Serializer;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.support.serializer.DeserializationException;

/** Writes a deserialised record out again, for a case whose original bytes cannot be had. */
public final class RecordInHand {
    private RecordInHand() {}

    /**
     * Returns bytes that the consumer's deserializers read as the same record. Where there are none, it returns bytes
     * for people to look at, which are known as not fit for a replay.
     */
    public static Original original(
            ConsumerRecord<?, ?> record,
            List<Original.Header> headers,
            Function<Original, ConsumerRecord<?, ?>> decoder) {
        DeserializationException unread = Unreadable.inHeaders(record);
        try {
            byte[] key = unread != null && unread.isKey()
                    ? unread.getData()
                    : readableForm(
                            record.key(),
                            bytes -> decoder.apply(inHand(bytes, null, headers)).key());
            byte[] value = unread != null && !unread.isKey()
                    ? unread.getData()
                    : readableForm(
                            record.value(),
                            bytes -> decoder.apply(inHand(null, bytes, headers)).value());
            boolean whole = (key != null || record.key() == null) && (value != null || record.value() == null);
            return whole
                    ? inHand(key, value, headers)
                    : new Original(
                            Kept.NONE, new Content(record.key()).bytes(), new Content(record.value()).bytes(), headers);
        } catch (IllegalArgumentException cannotBeWritten) {
            return Original.NONE;
        }
    }

    private static Original inHand(byte @Nullable [] key, byte @Nullable [] value, List<Original.Header> headers) {
        return new Original(Kept.IN_HAND, key, value, headers);
    }

    /** Reading back matters: a LongDeserializer takes the text 12345678 for another number without complaint. */
    private static byte @Nullable [] readableForm(
            @Nullable Object part, Function<byte[], @Nullable Object> deserializer) {
        if (part == null) {
            return null;
        }
        byte[] plain = requireNonNull(new Content(part).bytes());
        for (Supplier<byte[]> form : List.<Supplier<byte[]>>of(() -> plain, () -> asKafkaWrites(part))) {
            try {
                byte[] bytes = form.get();
                Object read = deserializer.apply(bytes);
                if (read != null
                        && read.getClass() == part.getClass()
                        && Arrays.equals(new Content(read).bytes(), plain)) {
                    return bytes;
                }
            } catch (RuntimeException notThisForm) {
                // The next may be the one.
            }
        }
        return null;
    }

    @SuppressWarnings("unchecked")
    private static byte[] asKafkaWrites(Object part) {
        return ((Serializer<Object>) Serdes.serdeFrom(part.getClass()).serializer()).serialize("", part);
    }
}
