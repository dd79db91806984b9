package io.github.kafkadedup.kafka.internal.spring.errors;

import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.spring.listening.ParallelGuard;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.MessageListenerContainer;

/** Handles what fails on the consumer's own thread. The failures of records stay on their lanes. */
public record ParallelErrorHandler(
        ParallelGuard guard, @Nullable CommonErrorHandler own) implements CommonErrorHandler {
    private static final Logger LOG = LoggerFactory.getLogger(ParallelErrorHandler.class);

    @Override
    public void handleOtherException(
            Exception failure, Consumer<?, ?> consumer, MessageListenerContainer container, boolean batch) {
        if (failure instanceof RecordDeserializationException unreadable) {
            guard.feed(consumer).accept(unreadable);
        } else if (own != null) {
            own.handleOtherException(failure, consumer, container, false);
        } else {
            LOG.error("The consumer failed", failure);
        }
    }

    @Override
    public void handleBatch(
            Exception failure,
            ConsumerRecords<?, ?> poll,
            Consumer<?, ?> consumer,
            MessageListenerContainer container,
            Runnable again) {
        LOG.warn("A poll could not be handed over, and will come again: {}", Failures.outline(failure));
        poll.partitions()
                .forEach(partition ->
                        consumer.seek(partition, poll.records(partition).get(0).offset()));
    }

    @Override
    public boolean seeksAfterHandling() {
        return true;
    }

    @Override
    public boolean isAckAfterHandle() {
        return false;
    }
}
