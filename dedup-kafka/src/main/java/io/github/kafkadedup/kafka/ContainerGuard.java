package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Replay;
import io.github.kafkadedup.core.key.Position;
import java.lang.reflect.Method;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DelegatingMessageListener;
import org.springframework.kafka.support.TopicPartitionOffset;

/** Everything that the library puts around one listener container. */
final class ContainerGuard extends Feed {
    private static final Logger LOG = LoggerFactory.getLogger(ContainerGuard.class);

    private final SpringContainer container;
    private final ContainerFailures failures;
    private final Map<Method, Handler> byInvokedMethod = new ConcurrentHashMap<>();
    private final boolean readsRetryTopic;
    private final boolean transactional;
    private List<Handler> handlers = List.of();
    private volatile @Nullable ClientSettings ofRunningConsumer;
    private boolean hasOneScope;
    private boolean leavesRecordsAlone;
    private boolean hasOwnErrorHandler;

    ContainerGuard(SpringContainer container, Pauses pauses) {

        this.container = container;
        this.readsRetryTopic = container.readsRetryTopic();
        this.transactional = container.transactionManager() != null;
        this.failures = new ContainerFailures(this, pauses);
    }

    void install(List<Handler> handlers) {
        this.handlers = handlers;
        KafkaScope first = handlers.get(0).scope();
        hasOneScope = handlers.stream().allMatch(handler -> handler.scope().equals(first));
        leavesRecordsAlone =
                container.recordInterceptor() == null && !(container.listener() instanceof DelegatingMessageListener);
        AbstractMessageListenerContainer<Object, Object> real = container.get();
        if (container.takesBatches()) {
            real.setupMessageListener(new BatchGuard(this));
        } else {
            real.setupMessageListener(
                    new RecordGuard(this, handlers.get(0).method().annotation().groupCommit()));
        }
        container.prepareConsumer(new PollWatcher.Target(this::consumerStarts, !container.takesBatches()));
        CommonErrorHandler own = real.getCommonErrorHandler();
        AfterRollbackProcessor<Object, Object> afterRollback =
                transactional ? container.ownAfterRollbackProcessor() : null;
        hasOwnErrorHandler = own != null;
        real.setCommonErrorHandler(new GuardErrorHandler(this, own, afterRollback != null));
        real.setAfterRollbackProcessor(new GuardRollbackProcessor(failures, afterRollback));
        if ((own != null || afterRollback != null) && !container.hasRetryTopics()) {
            LOG.info(
                    "Scope {}: failed records go to the application's own error handling. To park them as cases"
                            + " instead, give it the ParkingRecoverer bean",
                    first.engine().name());
        }
    }

    /** The application may have changed its factory since start-up, or the factory may add settings of its own. */
    private void consumerStarts(ClientSettings settings) {
        SpringContainer.requireNoAutoCommit(settings);
        ofRunningConsumer = settings;
    }

    @Override
    ClientSettings client() {
        ClientSettings running = ofRunningConsumer;
        return running != null ? running : container.client();
    }

    SpringContainer container() {
        return container;
    }

    ContainerFailures failures() {
        return failures;
    }

    boolean hasOwnErrorHandler() {
        return hasOwnErrorHandler;
    }

    boolean isTransactional() {
        return transactional;
    }

    /** Tells whether a record's scope is known before a method has taken it. */
    boolean hasOneScope() {
        return hasOneScope;
    }

    /** Tells whether no interceptor or filter could change a record between the poll and the listener. */
    boolean leavesRecordsAlone() {
        return leavesRecordsAlone;
    }

    /** Returns the scope that keeps the records which cannot be read, and so belong to no method yet. */
    KafkaScope firstScope() {
        return handlers.get(0).scope();
    }

    Handler handler(MethodInvocation invocation) {
        return byInvokedMethod.computeIfAbsent(invocation.getMethod(), invoked -> {
            Method method = AopUtils.getMostSpecificMethod(
                    invoked, requireNonNull(invocation.getThis()).getClass());
            return handlers.stream()
                    .filter(handler -> handler.method().guarded().method().equals(method))
                    .findFirst()
                    .orElseThrow(
                            () -> new IllegalStateException(invoked + " does not belong to this listener container"));
        });
    }

    Position firstPosition(ConsumerRecord<?, ?> record) {
        return readsRetryTopic ? RetryOrigin.of(record) : Positions.of(record);
    }

    Operation operation(KafkaScope scope, ConsumerRecord<?, ?> record, @Nullable Object payload) {
        return scope.operation(record, firstPosition(record), payload, () -> original(record));
    }

    Operation unreadable(ConsumerRecord<?, ?> record) {
        return firstScope().unreadable(record, firstPosition(record), () -> original(record));
    }

    @Override
    Collection<String> topics() {
        ContainerProperties properties = container.properties();
        String[] named = properties.getTopics();
        TopicPartitionOffset[] assigned = properties.getTopicPartitions();
        return named != null
                ? List.of(named)
                : assigned != null
                        ? Stream.of(assigned)
                                .map(TopicPartitionOffset::getTopic)
                                .toList()
                        : List.of();
    }

    @Override
    boolean reads(String topic) {
        Pattern pattern = container.properties().getTopicPattern();
        return pattern != null ? pattern.matcher(topic).matches() : super.reads(topic);
    }

    /** An application that has stopped or paused its listener does not want cases run either. */
    @Override
    boolean isReady() {
        return !readsRetryTopic
                && container.get().isRunning()
                && !container.get().isPauseRequested();
    }

    @Override
    Deserializer<?> deserializer(boolean forKeys) {
        ConsumerFactory<?, ?> factory = container.consumerFactory();
        Deserializer<?> given = forKeys ? factory.getKeyDeserializer() : factory.getValueDeserializer();
        if (given == null) {
            return super.deserializer(forKeys);
        }
        if (factory instanceof DefaultKafkaConsumerFactory
                && Boolean.TRUE.equals(SpringContainer.field(factory, "configureDeserializers"))) {
            given.configure(client().resolved(), forKeys);
        }
        return given;
    }

    @Override
    void replay(Replay replay, ConsumerRecord<Object, Object> record) {
        new ListenerReplay(this, replay).run(record);
    }
}
