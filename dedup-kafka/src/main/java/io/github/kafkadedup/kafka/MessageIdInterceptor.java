package io.github.kafkadedup.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.kafka.internal.record.MessageIds;
import java.util.Map;
import java.util.UUID;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/**
 * Gives each record that has no message id a random {@code messageId} header. Add it to the producer's {@code
 * interceptor.classes}.
 *
 * <p>That catches whatever copies the record afterwards: the client's own retries, mirrors, forwarders, and sending
 * the same {@link ProducerRecord} object again. It cannot catch an application that builds the record anew, after a
 * time-out or a restart. That needs an id stored with the event, or a business key.
 */
public final class MessageIdInterceptor implements ProducerInterceptor<Object, Object> {
    /** Called by the Kafka client. */
    public MessageIdInterceptor() {}

    @Override
    public ProducerRecord<Object, Object> onSend(ProducerRecord<Object, Object> record) {
        if (MessageIds.of(record.headers(), new Content(record.value())).parts().isEmpty()) {
            record.headers().add(MessageIds.HEADER, UUID.randomUUID().toString().getBytes(UTF_8));
        }
        return record;
    }

    @Override
    public void onAcknowledgement(RecordMetadata metadata, Exception exception) {}

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
