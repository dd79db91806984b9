package io.github.kafkadedup.kafka.internal.spring.stream;

import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import io.github.kafkadedup.kafka.internal.spring.container.SpringInternals;
import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import io.github.kafkadedup.kafka.internal.spring.setup.Declaration;
import io.github.kafkadedup.kafka.internal.spring.setup.FunctionConsumer;
import io.github.kafkadedup.kafka.internal.spring.setup.GuardedContainers;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.cloud.stream.binder.ConsumerProperties;
import org.springframework.cloud.stream.binder.kafka.KafkaMessageChannelBinder;
import org.springframework.cloud.stream.config.BindingProperties;
import org.springframework.cloud.stream.config.BindingServiceProperties;
import org.springframework.integration.kafka.inbound.KafkaMessageDrivenChannelAdapter;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;

/**
 * The input binding of one deduplicated function. The binder gives a container its listener and starts it in one go. So
 * it is told not to start it, and this does, once the container is guarded.
 */
final class FunctionBinding {
    private final String name;
    private final FunctionConsumer function;
    private final GuardedContainers containers;
    private final boolean startsByItself;
    private final List<ContainerSubscription> subscriptions = new ArrayList<>();

    /** Called before the binding is made. */
    FunctionBinding(
            String name, FunctionConsumer function, BindingServiceProperties all, GuardedContainers containers) {
        this.name = name;
        this.function = function;
        this.containers = containers;
        BindingProperties binding = all.getBindingProperties(name);
        ConsumerProperties consumer = all.getConsumerProperties(name);
        Assert.state(
                StringUtils.hasText(binding.getGroup()),
                "its binding has no group, so it would miss what is sent while it is down. Set spring.cloud.stream.bindings."
                        + name + ".group");
        Assert.state(
                !consumer.isBatchMode(),
                "its binding has batch-mode. Remove that, and use groupCommit for one commit a poll");
        Assert.state(
                !StringUtils.hasText(binding.getErrorHandlerDefinition()),
                "its binding has an error-handler-definition. Remove that: failed records are tried again, and become cases");
        startsByItself = consumer.isAutoStartup();
        consumer.setAutoStartup(false);
        // The binder's own retries would repeat the function within one attempt.
        consumer.setMaxAttempts(1);
    }

    /** Called for each of the binding's containers, and again when it is bound anew. */
    synchronized void guard(@Nullable Object endpoint, @Nullable KafkaMessageChannelBinder binder) {
        Declaration declaration = function.declaration();
        KafkaMessageDrivenChannelAdapter<?, ?> adapter = declaration.method().checking(() -> {
            if (binder == null || !(endpoint instanceof KafkaMessageDrivenChannelAdapter<?, ?> ofKafka)) {
                throw new IllegalStateException("its binding, " + name + ", is not on the Kafka binder");
            }
            Assert.state(
                    !binder.getExtendedConsumerProperties(name).isEnableDlq(),
                    "its binding has enable-dlq. Remove that: failed records become cases, which go to the compensation topic");
            Assert.state(
                    SpringContainer.of(SpringInternals.containerOf(ofKafka)).transactionManager() == null,
                    "its binder has Kafka transactions, and would drop a record that keeps failing. Remove them: sends commit with the database");
            return ofKafka;
        });
        removeErrorChannel(adapter);
        subscriptions.add(
                containers.guard(function.bean(), List.of(declaration), SpringInternals.containerOf(adapter), false));
        if (startsByItself) {
            adapter.start();
            // Each was started here, so one that has stopped by the time of a new one has been replaced.
            List<ContainerSubscription> replaced = subscriptions.stream()
                    .filter(each -> !each.container().get().isRunning())
                    .toList();
            subscriptions.removeAll(replaced);
            replaced.forEach(containers::release);
        }
    }

    /** It would log a failed record, and drop it. */
    @SuppressWarnings("NullAway") // An adapter begins without one, but has no other way back to that.
    private static void removeErrorChannel(KafkaMessageDrivenChannelAdapter<?, ?> adapter) {
        adapter.setErrorChannel(null);
    }
}
