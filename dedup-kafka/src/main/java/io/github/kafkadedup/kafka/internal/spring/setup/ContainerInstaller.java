package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.source.LaneIntake;
import io.github.kafkadedup.kafka.internal.source.WatchedConsumer;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import io.github.kafkadedup.kafka.internal.spring.container.SpringInternals;
import io.github.kafkadedup.kafka.internal.spring.errors.GuardErrorHandler;
import io.github.kafkadedup.kafka.internal.spring.errors.GuardRollbackProcessor;
import io.github.kafkadedup.kafka.internal.spring.errors.ParallelErrorHandler;
import io.github.kafkadedup.kafka.internal.spring.listening.BatchGuard;
import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import io.github.kafkadedup.kafka.internal.spring.listening.ParallelGuard;
import io.github.kafkadedup.kafka.internal.spring.listening.PollWatcher;
import io.github.kafkadedup.kafka.internal.spring.listening.RecordGuard;
import java.util.Collection;
import java.util.Objects;
import java.util.Properties;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.MethodBeforeAdvice;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ConsumerAwareRebalanceListener;
import org.springframework.kafka.listener.ContainerProperties;

/** Puts the library's listener, consumer interceptor and error handling into a container that has not started yet. */
final class ContainerInstaller {
    private static final Logger LOG = LoggerFactory.getLogger(ContainerInstaller.class);

    private ContainerInstaller() {}

    static void install(ContainerSubscription subscription, boolean groupCommit, ApplicationContext context) {
        SpringInternals.takeObservationsFrom(subscription.container().listener());
        subscription.observeThrough(context);
        boolean parallel = subscription.firstScope().parallelism() > 1;
        if (parallel) {
            installLanes(subscription);
        } else {
            installGuard(subscription, groupCommit);
        }
        stampCommits(subscription);
        prepareConsumer(
                subscription.container(),
                new PollWatcher.Target(
                        settings -> {
                            // The application may have changed its factory since start-up.
                            ContainerChecks.requireNoAutoCommit(settings);
                            subscription.consumerHasStartedWith(settings);
                        },
                        !parallel && !subscription.container().takesBatches()));
    }

    private static void stampCommits(ContainerSubscription subscription) {
        subscription
                .container()
                .wrapConsumers(consumer ->
                        new WatchedConsumer(subscription, consumer, ParallelGuard::feedOfThisThread).proxy());
        ContainerProperties properties = subscription.container().properties();
        // Under Kafka transactions it is a producer that commits the offsets.
        if (subscription.isTransactional() && properties.getOffsetAndMetadataProvider() == null) {
            properties.setOffsetAndMetadataProvider((listener, offset) ->
                    new OffsetAndMetadata(offset, Objects.requireNonNullElse(subscription.stamp(), "")));
        }
    }

    @SuppressWarnings("unchecked")
    private static void installLanes(ContainerSubscription subscription) {
        if (subscription.hasOwnErrorHandling()) {
            LOG.info(
                    "Scope {}: with parallelism, failed records are retried and parked by the library, and do not go to the container's error handler",
                    subscription.firstScope().engine().action().name());
        }
        subscription.useLanes();
        AbstractMessageListenerContainer<Object, Object> real =
                subscription.container().get();
        ParallelGuard guard = new ParallelGuard(subscription);
        real.setupMessageListener(guard);
        real.setBatchInterceptor(guard);
        ApplicationEventPublisher events = real.getApplicationEventPublisher();
        if (events != null) {
            real.setApplicationEventPublisher(event -> {
                if (!guard.isFalseIdleness(event)) {
                    events.publishEvent(event);
                }
            });
        }
        real.setCommonErrorHandler(new ParallelErrorHandler(guard, real.getCommonErrorHandler()));

        ContainerProperties properties = real.getContainerProperties();
        properties.setAckMode(ContainerProperties.AckMode.MANUAL);
        // With it the container would commit the consumer's position, which is ahead of the lanes. The guard does its
        // job.
        properties.setFixTxOffsets(false);
        long pollTimeout = Math.min(properties.getPollTimeout(), LaneIntake.LONGEST_POLL.toMillis());
        // The container counts a consumer's silence in these time-outs.
        properties.setNoPollThreshold(
                properties.getNoPollThreshold() * properties.getPollTimeout() / Math.max(1, pollTimeout));
        properties.setPollTimeout(pollTimeout);

        ProxyFactory rebalances = new ProxyFactory(Objects.requireNonNullElse(
                properties.getConsumerRebalanceListener(), new ConsumerAwareRebalanceListener() {}));
        rebalances.addAdvice((MethodBeforeAdvice) (method, arguments, target) -> {
            if (method.getName().matches("onPartitions(Revoked|Lost).*")) {
                guard.giveUp((Collection<TopicPartition>) requireNonNull(arguments[arguments.length - 1]));
            }
        });
        properties.setConsumerRebalanceListener((ConsumerRebalanceListener) rebalances.getProxy());
    }

    private static void installGuard(ContainerSubscription subscription, boolean groupCommit) {
        SpringContainer container = subscription.container();
        AbstractMessageListenerContainer<Object, Object> real = container.get();
        CommonErrorHandler own = real.getCommonErrorHandler();
        AfterRollbackProcessor<Object, Object> processor = container.ownRollbackProcessor();
        real.setupMessageListener(
                container.takesBatches() ? new BatchGuard(subscription) : new RecordGuard(subscription, groupCommit));
        real.setCommonErrorHandler(new GuardErrorHandler(subscription, own, processor != null));
        real.setAfterRollbackProcessor(new GuardRollbackProcessor(subscription, processor));

        if (subscription.hasOwnErrorHandling() && !container.hasRetryTopics()) {
            LOG.info(
                    "Scope {}: failed records go to the application's own error handling. To park them as cases"
                            + " instead, give it the ParkingRecoverer bean",
                    subscription.firstScope().engine().action().name());
        }
    }

    /**
     * Appends the watcher to the consumer's interceptors, and keeps aborted records from it unless the application has
     * chosen an isolation level. The overrides are copied, because a factory shares them between containers.
     */
    private static void prepareConsumer(SpringContainer container, PollWatcher.Target watcher) {
        ClientSettings client = container.client();
        Properties own = new Properties();
        own.putAll(ClientSettings.flatten(container.properties().getKafkaConsumerProperties()));
        own.put(PollWatcher.TARGET, watcher);
        own.put(
                ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG,
                Stream.concat(client.interceptorNames().stream(), Stream.of(PollWatcher.class.getName()))
                        .collect(joining(",")));
        CatchingDeserializer.install(own, container::factorySettings);
        if (!client.choosesIsolation()) {
            own.put(ConsumerConfig.ISOLATION_LEVEL_CONFIG, "read_committed");
        }
        container.properties().setKafkaConsumerProperties(own);
    }
}
