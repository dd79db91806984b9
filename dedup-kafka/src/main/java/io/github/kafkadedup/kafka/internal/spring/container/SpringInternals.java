package io.github.kafkadedup.kafka.internal.spring.container;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Field;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.PropertyAccessorFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.core.RoutingKafkaTemplate;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.BatchInterceptor;
import org.springframework.kafka.listener.DefaultAfterRollbackProcessor;
import org.springframework.kafka.listener.DelegatingMessageListener;
import org.springframework.kafka.listener.FailedRecordProcessor;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.listener.adapter.BatchMessagingMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.FilteringBatchMessageListenerAdapter;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;
import org.springframework.util.Assert;
import org.springframework.util.ReflectionUtils;

/**
 * All that the library reads from Spring by reflection. It looks for every field at start-up, so that a release of
 * Spring Kafka which lacks one stops the application there, and not at the first failed record.
 */
public final class SpringInternals {
    private final Field consumerFactory = field(AbstractMessageListenerContainer.class, "consumerFactory");
    private final Field recordInterceptor = field(AbstractMessageListenerContainer.class, "recordInterceptor");
    private final Field batchInterceptor = field(AbstractMessageListenerContainer.class, "batchInterceptor");
    private final Field batchToRecordAdapter =
            field(BatchMessagingMessageListenerAdapter.class, "batchToRecordAdapter");
    private final Field batchFilter = field(FilteringBatchMessageListenerAdapter.class, "recordFilterStrategy");
    private final Field configuresDeserializers = field(DefaultKafkaConsumerFactory.class, "configureDeserializers");
    private final Field pauseRequests = field(AbstractMessageListenerContainer.class, "pauseRequestedPartitions");
    private final Field failureTracker = field(FailedRecordProcessor.class, "failureTracker");
    private final Field recoverer = field(failureTracker.getType(), "recoverer");
    private final Class<?> defaultRecoverer = recovererOf(new DefaultAfterRollbackProcessor<>());

    SpringInternals() {
        Assert.state(
                defaultRecoverer != recovererOf(new DefaultAfterRollbackProcessor<>((record, failure) -> {})),
                unsupported("its default recoverer looks like any other"));
    }

    static Field field(Class<?> type, String name) {
        Field field = ReflectionUtils.findField(type, name);
        Assert.state(field != null, unsupported(type.getSimpleName() + " has no field " + name));
        ReflectionUtils.makeAccessible(field);
        return field;
    }

    private static String unsupported(String why) {
        return "kafka-dedup cannot work with this release of Spring Kafka: " + why
                + ". Use that of Spring Boot 3.5 or 4.2";
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    private static <T> @Nullable T read(Field field, @Nullable Object target) {
        return (T) ReflectionUtils.getField(field, target);
    }

    ConsumerFactory<?, ?> consumerFactory(AbstractMessageListenerContainer<?, ?> container) {
        return requireNonNull(read(consumerFactory, container));
    }

    void setConsumerFactory(AbstractMessageListenerContainer<?, ?> container, Object factory) {
        ReflectionUtils.setField(consumerFactory, container, factory);
    }

    @Nullable
    RecordInterceptor<Object, Object> recordInterceptor(AbstractMessageListenerContainer<?, ?> container) {
        return read(recordInterceptor, container);
    }

    public @Nullable BatchInterceptor<Object, Object> batchInterceptor(
            AbstractMessageListenerContainer<?, ?> container) {
        return read(batchInterceptor, container);
    }

    /** Has a consumer's container also pause the given partitions, and returns those that the application wants paused. */
    public synchronized Set<TopicPartition> sharePauses(
            MessageListenerContainer ofOneConsumer, Set<TopicPartition> ofLibrary) {
        Set<TopicPartition> requested = requireNonNull(read(pauseRequests, ofOneConsumer));
        if (requested instanceof PauseRequests shared) {
            return shared.ofApplication;
        }
        ReflectionUtils.setField(pauseRequests, ofOneConsumer, new PauseRequests(requested, ofLibrary));
        return requested;
    }

    public boolean hasBatchToRecordAdapter(Object adapter) {
        return read(batchToRecordAdapter, adapter) != null;
    }

    RecordFilterStrategy<Object, Object> filter(FilteringBatchMessageListenerAdapter<?, ?> adapter) {
        return requireNonNull(read(batchFilter, adapter));
    }

    public boolean configuresDeserializers(ConsumerFactory<?, ?> factory) {
        return factory instanceof DefaultKafkaConsumerFactory
                && Boolean.TRUE.equals(read(configuresDeserializers, factory));
    }

    /** Tells whether the processor is Spring's default, which logs a record and drops it. */
    public boolean dropsRecords(AfterRollbackProcessor<?, ?> processor) {
        return processor.getClass() == DefaultAfterRollbackProcessor.class
                && recovererOf(processor) == defaultRecoverer;
    }

    private Class<?> recovererOf(Object processor) {
        Object found = requireNonNull(read(recoverer, read(failureTracker, processor)));
        return found.getClass();
    }

    /** Keeps the adapters from ending the record's observation. */
    public static void takeObservationsFrom(Object adapter) {
        BeanWrapper properties = PropertyAccessorFactory.forBeanPropertyAccess(adapter);
        if (properties.isWritableProperty("observationRegistry")) {
            properties.setPropertyValue("observationRegistry", new ObservationsLeftOpen());
        }
        if (adapter instanceof DelegatingMessageListener<?> outer) {
            takeObservationsFrom(outer.getDelegate());
        }
    }

    public static Map<Pattern, ProducerFactory<?, ?>> routes(RoutingKafkaTemplate template) {
        return requireNonNull(read(field(RoutingKafkaTemplate.class, "factoryMatchers"), template));
    }

    /** Takes Boot's {@code KafkaProperties}, whose package differs between its lines. A missing property throws. */
    public static void removeDefaultIsolation(Object kafkaProperties) {
        BeanWrapper properties = PropertyAccessorFactory.forBeanPropertyAccess(kafkaProperties);
        if (String.valueOf(properties.getPropertyValue("consumer.isolationLevel"))
                .equals("READ_UNCOMMITTED")) {
            properties.setPropertyValue("consumer.isolationLevel", null);
        }
    }
}
