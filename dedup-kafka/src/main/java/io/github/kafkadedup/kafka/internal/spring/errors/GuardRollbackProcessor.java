package io.github.kafkadedup.kafka.internal.spring.errors;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import io.github.kafkadedup.kafka.internal.spring.listening.Deferral;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.SeekUtils;

/** After a Kafka transaction has aborted, seeks back without counting a try, unless the application counts them itself. */
public record GuardRollbackProcessor(
        ContainerSubscription subscription, @Nullable AfterRollbackProcessor<Object, Object> own)
        implements AfterRollbackProcessor<Object, Object> {
    private static final LogAccessor LOG = new LogAccessor(GuardRollbackProcessor.class);

    @Override
    public void process(
            List<ConsumerRecord<Object, Object>> records,
            Consumer<Object, Object> consumer,
            MessageListenerContainer container,
            Exception failure,
            boolean recoverable,
            ContainerProperties.EOSMode mode) {
        if (!soughtBack(records, consumer, failure)) {
            OwnErrorHandling.run(
                    subscription,
                    records.get(0),
                    () -> requireNonNull(own).process(records, consumer, container, failure, recoverable, mode));
        }
    }

    private boolean soughtBack(
            List<? extends ConsumerRecord<?, ?>> records, Consumer<?, ?> consumer, Exception failure) {
        if (own != null && Deferral.takeFrom(failure) == null) {
            return false;
        }
        SeekUtils.doSeeks(new ArrayList<>(records), consumer, failure, false, (record, e) -> false, LOG);
        return true;
    }

    @Override
    public boolean isProcessInTransaction() {
        return own != null && own.isProcessInTransaction();
    }

    @Override
    public void clearThreadState() {
        if (own != null) {
            own.clearThreadState();
        }
    }
}
