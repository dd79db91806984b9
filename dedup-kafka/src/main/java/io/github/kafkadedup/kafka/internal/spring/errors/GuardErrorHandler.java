package io.github.kafkadedup.kafka.internal.spring.errors;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.record.Batches;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.source.RetryTracker;
import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import io.github.kafkadedup.kafka.internal.spring.listening.Deferral;
import io.github.kafkadedup.kafka.internal.spring.listening.RetryOrigin;
import io.github.kafkadedup.kafka.internal.spring.listening.WatchedPoll;
import io.github.kafkadedup.kafka.internal.spring.listening.Wrappers;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.BiPredicate;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.jspecify.annotations.Nullable;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.KafkaException.Level;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.SeekUtils;
import org.springframework.kafka.support.TopicPartitionOffset;

/**
 * Handles deferrals, and the records that a poll cannot deserialise. Other failures go to the application's own
 * handler. Where it has none they are retried and then parked, since Spring's default would log and drop them.
 */
public final class GuardErrorHandler implements CommonErrorHandler {
    private static final LogAccessor LOG = new LogAccessor(GuardErrorHandler.class);

    private final ContainerSubscription subscription;
    private final RetryTracker retries;
    private final @Nullable CommonErrorHandler own;
    private final boolean ownRollbackProcessor;

    /** Gets a deferral out of Spring's loop of batch retries, which counts every {@code Exception} as a try. */
    private static final class Escape extends Error {
        private final Deferral deferral;

        Escape(Deferral deferral) {
            super(null, null, false, false);
            this.deferral = deferral;
        }
    }

    public GuardErrorHandler(
            ContainerSubscription subscription, @Nullable CommonErrorHandler own, boolean ownRollbackProcessor) {
        this.subscription = subscription;
        this.retries = subscription.retries();
        this.own = own;
        this.ownRollbackProcessor = ownRollbackProcessor;
    }

    @Override
    public boolean seeksAfterHandling() {
        if (own == null) {
            return subscription.isTransactional() || !WatchedPoll.hasFailedInContainer();
        }
        return Deferral.isUnderWay() || own.seeksAfterHandling();
    }

    @Override
    public boolean handleOne(
            Exception failure,
            ConsumerRecord<?, ?> record,
            Consumer<?, ?> consumer,
            MessageListenerContainer container) {

        if (own == null) {
            // The container keeps a record that is not parked, and tries it again when its partition's pause is over.
            boolean parked = retries.retryOrPark(record, Wrappers.cause(failure));
            if (parked
                    && container.getContainerProperties().getAckMode()
                            == ContainerProperties.AckMode.MANUAL_IMMEDIATE) {
                commitPast(Positions.partitionOf(record), record.offset(), consumer, container);
            }
            return parked;
        }
        stampOrigin(record);
        return OwnErrorHandling.call(
                subscription, record, () -> requireNonNull(own).handleOne(failure, record, consumer, container));
    }

    @Override
    public void handleRemaining(
            Exception failure,
            List<ConsumerRecord<?, ?>> records,
            Consumer<?, ?> consumer,
            MessageListenerContainer container) {
        ConsumerRecord<?, ?> record = records.get(0);
        Deferral deferral = Deferral.takeFrom(failure);
        if (deferral != null) {
            defer(deferral, records, consumer, container);
        } else if (own != null) {
            stampOrigin(record);
            OwnErrorHandling.run(
                    subscription, record, () -> own.handleRemaining(failure, records, consumer, container));
        } else if (ownRollbackProcessor) {
            // The container will show that processor the failed record alone.
            SeekUtils.doSeeks(records.subList(1, records.size()), consumer, failure, false, (r, e) -> false, LOG);
            throw (RuntimeException) failure;
        } else {
            // What a listener sent before it failed must not commit, so under Kafka transactions it comes once more.
            boolean comesOnceMore = subscription.isTransactional() && retries.reachedListener(record);
            boolean passed = retries.retryOrPark(record, Wrappers.cause(failure)) && !comesOnceMore;
            seek(new Deferral(record), passed, records, consumer, container);
        }
    }

    @Override
    public void handleBatch(
            Exception failure,
            ConsumerRecords<?, ?> batch,
            Consumer<?, ?> consumer,
            MessageListenerContainer container,
            Runnable again) {
        handleBatch(failure, batch, consumer, container, again, (handler, escaping) -> {
            handler.handleBatch(failure, batch, consumer, container, escaping);
            return ConsumerRecords.empty();
        });
    }

    @Override
    public <K, V> ConsumerRecords<K, V> handleBatchAndReturnRemaining(
            Exception failure,
            ConsumerRecords<?, ?> batch,
            Consumer<?, ?> consumer,
            MessageListenerContainer container,
            Runnable again) {
        BiFunction<CommonErrorHandler, Runnable, ConsumerRecords<K, V>> ownHandling = (handler, escaping) ->
                handler.handleBatchAndReturnRemaining(failure, batch, consumer, container, escaping);
        return handleBatch(failure, batch, consumer, container, again, ownHandling);
    }

    /** The whole batch comes again. What was settled in it then costs one look-up. */
    private <K, V> ConsumerRecords<K, V> handleBatch(
            Exception failure,
            ConsumerRecords<?, ?> batch,
            Consumer<?, ?> consumer,
            MessageListenerContainer container,
            Runnable again,
            BiFunction<CommonErrorHandler, Runnable, ConsumerRecords<K, V>> ownHandling) {
        List<ConsumerRecord<?, ?>> records = Batches.list(batch);
        Deferral deferral = Deferral.takeFrom(failure);
        if (deferral == null && own != null) {
            try {
                return OwnErrorHandling.call(
                        subscription,
                        requireNonNullElse(named(failure), records.get(0)),
                        () -> ownHandling.apply(requireNonNull(own), () -> runOrEscape(again)));
            } catch (Escape escape) {
                deferral = escape.deferral;
            }
        }
        if (deferral != null) {
            defer(deferral, records, consumer, container);
            return ConsumerRecords.empty();
        }
        ConsumerRecord<?, ?> record = named(failure);
        if (record == null) {
            LOG.warn("A batch failed through no record's fault, and will come again: " + Failures.outline(failure));
            defer(new Deferral(records.get(0)), records, consumer, container);
        } else {
            retries.retryOrPark(record, Wrappers.cause(failure));
            seek(new Deferral(record), false, records, consumer, container);
        }
        return ConsumerRecords.empty();
    }

    private static @Nullable ConsumerRecord<?, ?> named(Exception failure) {
        BatchListenerFailedException named = Failures.find(failure, BatchListenerFailedException.class);
        return named == null ? null : named.getRecord();
    }

    private static void runOrEscape(Runnable listener) {
        try {
            listener.run();
        } catch (RuntimeException failure) {
            Deferral deferral = Deferral.takeFrom(failure);
            if (deferral != null) {
                throw new Escape(deferral);
            }
            throw failure;
        }
    }

    @Override
    public void handleOtherException(
            Exception failure, Consumer<?, ?> consumer, MessageListenerContainer container, boolean batch) {
        if (failure instanceof RecordDeserializationException unreadable) {
            // No error handler gets such a record, so its partition would stall for good.
            if (retries.retryOrPass(unreadable, consumer)) {
                commitPast(unreadable.topicPartition(), unreadable.offset(), consumer, container);
            }
        } else if (own != null) {
            own.handleOtherException(failure, consumer, container, batch);
        } else {
            LOG.error(failure, "The consumer failed");
        }
    }

    private static void commitPast(
            TopicPartition partition, long offset, Consumer<?, ?> consumer, MessageListenerContainer container) {
        if (container.getGroupId() != null) {
            consumer.commitSync(Map.of(partition, new OffsetAndMetadata(offset + 1)));
        }
    }

    private void defer(
            Deferral deferral,
            List<ConsumerRecord<?, ?>> records,
            Consumer<?, ?> consumer,
            MessageListenerContainer container) {
        retries.defer(Positions.partitionOf(deferral.record), deferral.record.offset());
        seek(deferral, false, records, consumer, container);
    }

    /** Seeks back to all the records, or all but the first. Unless that is passed, throws so that nothing commits. */
    private void seek(
            Deferral why,
            boolean passFirst,
            List<ConsumerRecord<?, ?>> records,
            Consumer<?, ?> consumer,
            MessageListenerContainer container) {
        BiPredicate<ConsumerRecord<?, ?>, Exception> passes = (record, failure) -> passFirst;
        boolean commits = !subscription.isTransactional();
        SeekUtils.seekOrRecover(why, records, consumer, container, commits, passes, LOG, Level.DEBUG);
    }

    private void stampOrigin(ConsumerRecord<?, ?> record) {
        if (subscription.container().hasRetryTopics()
                && !subscription.container().readsRetryTopic()) {
            RetryOrigin.stamp(record);
        }
    }

    @Override
    public boolean isAckAfterHandle() {
        return own == null || own.isAckAfterHandle();
    }

    @Override
    public boolean deliveryAttemptHeader() {
        return own == null || own.deliveryAttemptHeader();
    }

    @Override
    public int deliveryAttempt(TopicPartitionOffset at) {
        return own == null
                ? retries.nextTry(at.getTopicPartition(), requireNonNull(at.getOffset()))
                : own.deliveryAttempt(at);
    }

    @Override
    public void clearThreadState() {
        if (own != null) {
            own.clearThreadState();
        }
    }

    /** Called by Spring Kafka 4 only, so only there does this call a method that 3.3 lacks. */
    @Override
    public void clearThreadStateFor(Collection<TopicPartition> partitions) {
        if (own != null) {
            own.clearThreadStateFor(partitions);
        }
    }

    @Override
    public void onPartitionsAssigned(
            Consumer<?, ?> consumer, Collection<TopicPartition> partitions, Runnable publishPause) {
        if (own != null) {
            own.onPartitionsAssigned(consumer, partitions, publishPause);
        }
    }
}
