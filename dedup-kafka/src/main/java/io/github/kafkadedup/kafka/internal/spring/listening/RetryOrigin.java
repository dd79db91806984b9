package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.kafka.internal.record.Positions;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.springframework.kafka.support.KafkaHeaders;

/** Carries a record's first position through the listener's own retry topics. */
public final class RetryOrigin {
    // Spring's origin headers keep what another application's dead-letter topic wrote, so they come second.
    private static final String HEADER = "dedup-first-position";

    private RetryOrigin() {}

    /** Stamps a failed record of the main topic, in place of whatever its producer may have put there. */
    public static void stamp(ConsumerRecord<?, ?> record) {
        record.headers()
                .remove(HEADER)
                .add(HEADER, Positions.of(record).toString().getBytes(UTF_8));
    }

    static Position of(ConsumerRecord<?, ?> retried) {
        try {
            if (retried.headers().lastHeader(HEADER) != null) {
                return Position.parse(new String(value(retried, HEADER), UTF_8));
            }
            Position named = new Position(
                    new String(value(retried, KafkaHeaders.ORIGINAL_TOPIC), UTF_8),
                    ByteBuffer.wrap(value(retried, KafkaHeaders.ORIGINAL_PARTITION))
                            .getInt(),
                    ByteBuffer.wrap(value(retried, KafkaHeaders.ORIGINAL_OFFSET))
                            .getLong(),
                    ByteBuffer.wrap(value(retried, KafkaHeaders.ORIGINAL_TIMESTAMP))
                            .getLong());
            return Position.parse(named.toString());
        } catch (IllegalArgumentException | BufferUnderflowException absentOrMalformed) {
            return Positions.of(retried);
        }
    }

    private static byte[] value(ConsumerRecord<?, ?> record, String name) {
        Header header = record.headers().lastHeader(name);
        return header == null || header.value() == null ? new byte[0] : header.value();
    }
}
