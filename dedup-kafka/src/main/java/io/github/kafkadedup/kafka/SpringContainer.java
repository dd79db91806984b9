package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.Effects;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.BatchInterceptor;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DefaultAfterRollbackProcessor;
import org.springframework.kafka.listener.DelegatingMessageListener;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.listener.adapter.KafkaBackoffAwareMessageListenerAdapter;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;

/** What the library needs to know of a listener container, some of which Spring Kafka keeps to its subclasses. */
final class SpringContainer {
    private final AbstractMessageListenerContainer<Object, Object> container;
    private final Object listener;

    @SuppressWarnings("unchecked")
    SpringContainer(MessageListenerContainer given) {
        Assert.state(
                given instanceof AbstractMessageListenerContainer,
                "a share consumer cannot pause, seek or keep order, and drops a record after a number of deliveries."
                        + " Use a consumer group");
        container = (AbstractMessageListenerContainer<Object, Object>) given;
        listener = requireNonNull(properties().getMessageListener());
    }

    /** Refuses the settings under which an offset, an ack or a send could get ahead of the database. */
    void check(Deduplicated annotation, boolean classLevel) {
        requireNoAutoCommit(client());
        Assert.state(
                !properties().isAsyncAcks(), "with asyncAcks a deferred record could not keep its place. Turn it off");
        PlatformTransactionManager manager = transactionManager();
        Assert.state(
                manager == null || manager instanceof KafkaTransactionManager,
                "its container opens a database transaction, which would commit after the inbox has been told. Remove"
                        + " the container's transaction manager: @Deduplicated opens that transaction itself");
        if (takesBatches()) {
            Assert.state(
                    manager == null,
                    "a batch can commit in part in the database, but its Kafka transaction only as a whole, which would"
                            + " lose or double its sends. Use a record listener, or an outbox and no Kafka transactions");
            Object converter =
                    listener instanceof DelegatingMessageListener<?> filter ? filter.getDelegate() : listener;
            Assert.state(
                    field(converter, "batchToRecordAdapter") == null,
                    "a BatchToRecordAdapter swallows failures. Use a record listener with groupCommit instead");
        }
        if (annotation.groupCommit()) {
            Map<String, Boolean> obstacles = new LinkedHashMap<>();
            obstacles.put("EXTERNAL effects, which cannot be run again", annotation.effects() == Effects.EXTERNAL);
            obstacles.put("a batch listener, which commits once already", takesBatches());
            obstacles.put("a class-level listener", classLevel);
            obstacles.put("Kafka transactions, which are one for each record", manager != null);
            obstacles.put("retry topics", hasRetryTopics());
            obstacles.put(
                    "a RecordInterceptor, which would see a record after it has run", recordInterceptor() != null);
            obstacles.put(
                    "headers that the container adds record by record",
                    properties().isDeliveryAttemptHeader() || container.getListenerInfo() != null);
            obstacles.forEach(
                    (what, present) -> Assert.state(!present, "groupCommit does not go with " + what + ". Remove it"));
        }
    }

    static void requireNoAutoCommit(ClientSettings client) {
        Assert.state(
                !client.commitsByItself(false),
                "with enable.auto.commit the client commits offsets of records that are not handled. Remove the setting");
    }

    AbstractMessageListenerContainer<Object, Object> get() {
        return container;
    }

    ContainerProperties properties() {
        return container.getContainerProperties();
    }

    /** Returns Spring's own chain of adapters, which ends at the listener method. */
    Object listener() {
        return listener;
    }

    boolean takesBatches() {
        return listener instanceof BatchMessageListener;
    }

    boolean hasRetryTopics() {
        return listener instanceof KafkaBackoffAwareMessageListenerAdapter;
    }

    boolean readsRetryTopic() {
        return hasRetryTopics() && container.getMainListenerId() != null;
    }

    @SuppressWarnings({"deprecation", "removal"})
    @Nullable
    PlatformTransactionManager transactionManager() {
        PlatformTransactionManager kafka = properties().getKafkaAwareTransactionManager();
        return kafka != null ? kafka : properties().getTransactionManager();
    }

    ConsumerFactory<?, ?> consumerFactory() {
        return requireNonNull(field(container, "consumerFactory"));
    }

    ClientSettings client() {
        return new ClientSettings(consumerFactory().getConfigurationProperties())
                .overriddenBy(properties().getKafkaConsumerProperties());
    }

    /**
     * Appends the watcher to the consumer's interceptors, and keeps aborted records from it unless the application has
     * chosen an isolation level. The overrides are copied, because a factory shares them between containers.
     */
    void prepareConsumer(PollWatcher.Target watcher) {
        ClientSettings client = client();
        Properties shared = properties().getKafkaConsumerProperties();
        Properties own = new Properties();
        shared.stringPropertyNames().forEach(key -> own.put(key, shared.getProperty(key)));
        own.putAll(shared);
        own.put(PollWatcher.TARGET, watcher);
        own.put(
                ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG,
                Stream.concat(client.interceptorTypes().stream(), Stream.of(PollWatcher.class))
                        .map(each -> each instanceof Class<?> type ? type.getName() : each.toString())
                        .collect(joining(",")));
        if (!client.choosesIsolation()) {
            own.put(ConsumerConfig.ISOLATION_LEVEL_CONFIG, "read_committed");
        }
        properties().setKafkaConsumerProperties(own);
    }

    @Nullable
    RecordInterceptor<Object, Object> recordInterceptor() {
        return field(container, "recordInterceptor");
    }

    @Nullable
    BatchInterceptor<Object, Object> batchInterceptor() {
        return field(container, "batchInterceptor");
    }

    /** Returns the application's own processor. Spring's default, known by its recoverer, logs a record and drops it. */
    @Nullable
    AfterRollbackProcessor<Object, Object> ownAfterRollbackProcessor() {
        AfterRollbackProcessor<Object, Object> processor = container.getAfterRollbackProcessor();
        if (processor.getClass() != DefaultAfterRollbackProcessor.class) {
            return processor;
        }
        Object tracker = requireNonNull(field(processor, "failureTracker"));
        Object recoverer = requireNonNull(field(tracker, "recoverer"));
        boolean onlyLogs = recoverer.getClass().isSynthetic()
                && Stream.of(recoverer.getClass().getDeclaredFields())
                        .anyMatch(captured -> captured.getType() == LogAccessor.class);
        return onlyLogs ? null : processor;
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    static <T> @Nullable T field(Object target, String name) {
        return (T) new DirectFieldAccessor(target).getPropertyValue(name);
    }
}
