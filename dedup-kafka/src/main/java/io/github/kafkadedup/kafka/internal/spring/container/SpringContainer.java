package io.github.kafkadedup.kafka.internal.spring.container;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.aopalliance.intercept.MethodInterceptor;
import org.apache.kafka.clients.consumer.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.listener.adapter.KafkaBackoffAwareMessageListenerAdapter;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;

/**
 * What the library needs to know of a listener container, as it was before the library put anything around it.
 *
 * @param listener Spring's own chain of adapters, which ends at the listener method
 */
public record SpringContainer(
        AbstractMessageListenerContainer<Object, Object> container,
        Object listener,
        ConsumerFactory<?, ?> factory,
        SpringInternals internals) {
    @SuppressWarnings("unchecked")
    public static SpringContainer of(MessageListenerContainer given) {
        Assert.state(
                given instanceof AbstractMessageListenerContainer,
                "a share consumer cannot pause, seek or keep order, and drops a record after a number of deliveries."
                        + " Use a consumer group");
        Object listener = requireNonNull(given.getContainerProperties().getMessageListener());
        var container = (AbstractMessageListenerContainer<Object, Object>) given;
        SpringInternals internals = new SpringInternals();
        return new SpringContainer(container, listener, internals.consumerFactory(container), internals);
    }

    /** Changes only this container, since its factory may serve others. */
    public void wrapConsumers(UnaryOperator<Consumer<?, ?>> wrapper) {
        ProxyFactory wrapping = new ProxyFactory(ConsumerFactory.class, (MethodInterceptor) call -> {
            Object result = call.proceed();
            return result instanceof Consumer<?, ?> consumer ? wrapper.apply(consumer) : result;
        });
        wrapping.setTarget(factory);
        internals.setConsumerFactory(container, wrapping.getProxy(ConsumerFactory.class.getClassLoader()));
    }

    public ContainerProperties properties() {
        return container.getContainerProperties();
    }

    public AbstractMessageListenerContainer<Object, Object> get() {
        return container;
    }

    public boolean takesBatches() {
        return listener instanceof BatchMessageListener;
    }

    public boolean hasRetryTopics() {
        return listener instanceof KafkaBackoffAwareMessageListenerAdapter;
    }

    public boolean readsRetryTopic() {
        return hasRetryTopics() && container.getMainListenerId() != null;
    }

    @SuppressWarnings({"deprecation", "removal"})
    public @Nullable PlatformTransactionManager transactionManager() {
        PlatformTransactionManager kafka = properties().getKafkaAwareTransactionManager();
        return kafka != null ? kafka : properties().getTransactionManager();
    }

    /** Returns the application's own way with an aborted Kafka transaction. Spring's default would drop the record. */
    public @Nullable AfterRollbackProcessor<Object, Object> ownRollbackProcessor() {
        AfterRollbackProcessor<Object, Object> processor = container.getAfterRollbackProcessor();
        return transactionManager() != null && !internals.dropsRecords(processor) ? processor : null;
    }

    public @Nullable RecordInterceptor<Object, Object> recordInterceptor() {
        return internals.recordInterceptor(container);
    }

    /** Returns the settings that a consumer would be made with now. */
    public ClientSettings client() {
        return new ClientSettings(factorySettings()).overriddenBy(properties().getKafkaConsumerProperties());
    }

    public Map<String, Object> factorySettings() {
        return factory.getConfigurationProperties();
    }
}
