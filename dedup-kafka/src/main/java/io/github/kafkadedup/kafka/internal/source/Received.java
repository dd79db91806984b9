package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.spi.Work;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/**
 * One record, ready to go into the application.
 *
 * @param payload the value as the application will see it, or null for a tombstone
 * @param index which of the work's records this is; 0 unless the work takes batches
 */
public record Received(
        KafkaScope scope,
        ConsumerRecord<?, ?> record,
        @Nullable Object payload,
        Work work,
        int index) {}
