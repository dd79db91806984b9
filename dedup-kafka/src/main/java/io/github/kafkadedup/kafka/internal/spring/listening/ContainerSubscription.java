package io.github.kafkadedup.kafka.internal.spring.listening;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.source.Received;
import io.github.kafkadedup.kafka.internal.source.Subscription;
import io.github.kafkadedup.kafka.internal.spring.container.RecordObserver;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.context.ApplicationContext;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.TopicPartitionOffset;
import org.springframework.util.Assert;

/** A listener container as the subscription of its methods' scopes. */
public final class ContainerSubscription extends Subscription {

    private static final TopicPartition NO_PARTITION = new TopicPartition("", -1);

    private final SpringContainer container;
    private final List<GuardedListener> handlers = new CopyOnWriteArrayList<>();
    private final Map<Method, GuardedListener> byInvokedMethod = new ConcurrentHashMap<>();
    private final Set<TopicPartition> paused = ConcurrentHashMap.newKeySet();
    private final boolean readsRetryTopic;
    private final boolean transactional;

    private final boolean hasOwnErrorHandling;
    private volatile @Nullable RecordObserver observer;
    private volatile boolean hasLanes;
    private volatile boolean closed;
    private volatile @Nullable ClientSettings ofRunningConsumer;

    public ContainerSubscription(SpringContainer container) {
        this.container = container;
        readsRetryTopic = container.readsRetryTopic();
        transactional = container.transactionManager() != null;
        hasOwnErrorHandling =
                container.get().getCommonErrorHandler() != null || container.ownRollbackProcessor() != null;
    }

    public void add(GuardedListener handler) {
        handlers.add(handler);
    }

    public SpringContainer container() {
        return container;
    }

    public boolean isTransactional() {
        return transactional;
    }

    /** Returns an arrival of some records at one of the container's methods, as work. */
    ListenerCall call(
            ProxyMethodInvocation invocation, List<? extends ConsumerRecord<?, ?>> records, @Nullable HeldAck ack) {
        GuardedListener handler = byInvokedMethod.computeIfAbsent(invocation.getMethod(), invoked -> {
            Method method = AopUtils.getMostSpecificMethod(
                    invoked, requireNonNull(invocation.getThis()).getClass());
            return handlers.stream()
                    .filter(each -> each.method().guarded().method().equals(method))
                    .findFirst()
                    .orElseThrow(
                            () -> new IllegalStateException(invoked + " does not belong to this listener container"));
        });
        ListenerCall call = new ListenerCall(handler, invocation, records, ack);
        if (handler.method().isFunction()) {
            call.storeReplyThrough(
                    result -> Dispatch.through(() -> passToAdapters(records.get(0), ack), again -> result));
        }
        return call;
    }

    /** Takes a record through a record listener's adapters, without its consumer. */
    @SuppressWarnings("unchecked")
    void passToAdapters(ConsumerRecord<?, ?> record, @Nullable HeldAck ack) {
        ((MessageListener<Object, Object>) container.listener())
                .onMessage((ConsumerRecord<Object, Object>) record, ack, null);
    }

    public void consumerHasStartedWith(ClientSettings settings) {
        Assert.state(
                !closed,
                "This container was stopped and unregistered, so it has left its scope. Make its listener anew");
        ofRunningConsumer = settings;
    }

    @Override
    public ClientSettings client() {
        return Objects.requireNonNullElseGet(ofRunningConsumer, container::client);
    }

    @Override
    public boolean hasOwnErrorHandling() {
        return hasOwnErrorHandling && !hasLanes;
    }

    /** Called before the container starts. */
    public void observeThrough(ApplicationContext context) {
        observer = new RecordObserver(container, context);
    }

    /** From now on its records run on lanes, and their failures go the library's way. */
    public void useLanes() {
        hasLanes = true;
        requireNonNull(observer).takeOver();
    }

    @Override
    public @Nullable Throwable runDetached(
            ConsumerRecord<Object, Object> record,
            int tryNumber,
            boolean isReplay,
            Function<Received, Outcome<Object>> engine) {
        return new DetachedDelivery(this, isReplay, engine).run(record, tryNumber, requireNonNull(observer));
    }

    @Override
    public boolean sharesTransactions() {
        ListenerMethod method = handlers.get(0).method();
        return (method.takesBatches() || method.annotation().groupCommit())
                && method.resultType() == null
                && !transactional;
    }

    @Override
    public void receiveDetached(
            List<ConsumerRecord<Object, Object>> records, Consumer<IntFunction<@Nullable Received>> engine) {
        DetachedDelivery.receiveTogether(this, records, engine);
    }

    /**
     * Tells whether a record that has no further try may be parked on its way, without the container's error handling.
     * That seeks back, and near the end of a partition each seek waits for the fetch that is under way.
     */
    public boolean parksInPassing(ConsumerRecord<?, ?> record) {
        // What a listener has sent before it failed must be aborted.
        return !hasOwnErrorHandling && !(transactional && retries().reachedListener(record));
    }

    @Override
    public int concurrency() {
        return container.get() instanceof ConcurrentMessageListenerContainer<?, ?> several
                ? several.getConcurrency()
                : 1;
    }

    @Override
    public Position firstPosition(ConsumerRecord<?, ?> record) {
        return readsRetryTopic ? RetryOrigin.of(record) : Positions.of(record);
    }

    @Override
    public Collection<String> topics() {
        String[] named = container.properties().getTopics();
        TopicPartitionOffset[] assigned = container.properties().getTopicPartitions();
        return named != null
                ? List.of(named)
                : Stream.ofNullable(assigned)
                        .flatMap(Stream::of)
                        .map(TopicPartitionOffset::getTopic)
                        .toList();
    }

    @Override
    public boolean reads(String topic) {
        Pattern pattern = container.properties().getTopicPattern();
        return pattern != null ? pattern.matcher(topic).matches() : super.reads(topic);
    }

    @Override
    public boolean mayGet(TopicPartition partition) {
        TopicPartitionOffset[] assigned = container.properties().getTopicPartitions();
        return assigned == null
                ? reads(partition.topic())
                : Stream.of(assigned).anyMatch(each -> each.getTopicPartition().equals(partition));
    }

    @Override
    public @Nullable String group() {
        return container.get().getGroupId();
    }

    /** An application that has stopped or paused its listener does not want cases run either. */
    @Override
    public boolean isReady() {
        return !readsRetryTopic
                && container.get().isRunning()
                && !container.get().isPauseRequested();
    }

    @Override
    public Deserializer<?> deserializer(boolean forKeys) {
        ConsumerFactory<?, ?> factory = container.factory();
        Deserializer<?> given = forKeys ? factory.getKeyDeserializer() : factory.getValueDeserializer();
        if (given != null && container.internals().configuresDeserializers(factory)) {
            given.configure(client().resolved(), forKeys);
        }
        return given != null ? given : client().deserializer(forKeys);
    }

    /** Tells only of the application's own pauses. */
    @Override
    public boolean isPaused(TopicPartition partition) {
        return !container.get().isRunning()
                || consumers().anyMatch(each -> pausedByApplication(each).contains(partition));
    }

    private Stream<? extends MessageListenerContainer> consumers() {
        return container.get() instanceof ConcurrentMessageListenerContainer<?, ?> several
                ? several.getContainers().stream()
                : Stream.of(container.get());
    }

    private Set<TopicPartition> pausedByApplication(MessageListenerContainer consumer) {
        return container.internals().sharePauses(consumer, paused);
    }

    @Override
    public void pause(TopicPartition partition, Duration time) {
        consumers().forEach(this::pausedByApplication);
        paused.add(partition);
        firstScope().scheduler().after(time, pauses()::resumeDue);
    }

    @Override
    public void resume(TopicPartition partition) {
        paused.remove(partition);
        // This wakes a consumer from its poll, and leaves every pause of the application's standing.
        consumers().forEach(each -> each.resumePartition(NO_PARTITION));
    }

    @Override
    public void close() {
        closed = true;
        Optional.ofNullable(observer).ifPresent(RecordObserver::close);
        super.close();
    }
}
