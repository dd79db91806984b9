package io.github.kafkadedup.kafka.internal.spring.container;

import static java.util.Objects.requireNonNullElse;

import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.kafka.support.micrometer.KafkaListenerObservation;
import org.springframework.kafka.support.micrometer.KafkaListenerObservation.DefaultKafkaListenerObservationConvention;
import org.springframework.kafka.support.micrometer.KafkaRecordReceiverContext;
import org.springframework.kafka.support.micrometer.MicrometerHolder;
import org.springframework.util.function.SingletonSupplier;

/** Continues the trace of a record that runs away from its container or, in a container with lanes, times it, as that was set to. */
public final class RecordObserver implements AutoCloseable {
    private final SpringContainer container;
    private final ApplicationContext context;
    private final boolean observes;
    private final Supplier<ObservationRegistry> registry = SingletonSupplier.of(this::findRegistry);
    private volatile boolean times;
    private final Supplier<Optional<MicrometerHolder>> timer = SingletonSupplier.of(this::makeTimer);

    public RecordObserver(SpringContainer container, ApplicationContext context) {
        this.context = context;
        this.container = container;
        observes = container.properties().isObservationEnabled();
    }

    /** Takes that job from a container with lanes, which would only see records being handed over. */
    public void takeOver() {
        times = KafkaUtils.MICROMETER_PRESENT && container.properties().isMicrometerEnabled() && !observes;
        container.properties().setObservationEnabled(false);
        container.properties().setMicrometerEnabled(false);
    }

    private ObservationRegistry findRegistry() {
        ObservationRegistry own = container.properties().getObservationRegistry();

        return own.isNoop() ? context.getBeanProvider(ObservationRegistry.class).getIfUnique(() -> own) : own;
    }

    private Optional<MicrometerHolder> makeTimer() {
        try {
            return times
                    ? Optional.of(new MicrometerHolder(
                            context,
                            container.get().getListenerId(),
                            "spring.kafka.listener",
                            "Kafka Listener Timer",
                            this::tags))
                    : Optional.empty();
        } catch (IllegalStateException hasNoRegistry) {
            return Optional.empty();
        }
    }

    private Map<String, String> tags(@Nullable Object record) {
        Map<String, String> tags = new HashMap<>(container.properties().getMicrometerTags());
        var provider = container.properties().getMicrometerTagsProvider();
        if (provider != null && record != null) {
            tags.putAll(provider.apply((ConsumerRecord<?, ?>) record));
        }
        return tags;
    }

    public void observe(ConsumerRecord<?, ?> record, Runnable delivery) {
        MicrometerHolder holder = timer.get().orElse(null);
        if (observes) {
            observation(record).observe(delivery);
        } else if (holder != null) {
            time(holder, record, delivery);
        } else {
            delivery.run();
        }
    }

    private Observation observation(ConsumerRecord<?, ?> record) {
        return KafkaListenerObservation.LISTENER_OBSERVATION.observation(
                container.properties().getObservationConvention(),
                DefaultKafkaListenerObservationConvention.INSTANCE,
                () -> new KafkaRecordReceiverContext(
                        record,
                        container.get().getListenerId(),
                        container.properties().getClientId(),
                        container.get().getGroupId(),
                        () -> null),
                registry.get());
    }

    private void time(MicrometerHolder holder, ConsumerRecord<?, ?> record, Runnable delivery) {
        boolean tagged = container.properties().getMicrometerTagsProvider() != null;
        Object sample = holder.start();
        try {
            delivery.run();
        } catch (RuntimeException e) {
            String type = requireNonNullElse(e.getCause(), e).getClass().getSimpleName();
            if (tagged) {
                holder.failure(sample, type, record);
            } else {
                holder.failure(sample, type);
            }
            throw e;
        }
        if (tagged) {
            holder.success(sample, record);
        } else {
            holder.success(sample);
        }
    }

    @Override
    public void close() {
        timer.get().ifPresent(MicrometerHolder::destroy);
    }
}
