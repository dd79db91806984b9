package io.github.kafkadedup.stream.internal;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.stream.spi.StreamHost;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.cloud.stream.binder.Binding;
import org.springframework.cloud.stream.binder.ConsumerProperties;
import org.springframework.cloud.stream.binder.kafka.KafkaMessageChannelBinder;
import org.springframework.cloud.stream.config.BindingProperties;
import org.springframework.cloud.stream.config.BindingServiceProperties;
import org.springframework.integration.kafka.inbound.KafkaMessageDrivenChannelAdapter;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;

/**
 * The input binding of one deduplicated function. The binder gives a container its listener and starts it in one go. So
 * it is told not to start it, and this does, once the container is guarded.
 */
final class FunctionBinding {
    private final String name;
    private final StreamHost.GuardedFunction function;
    private final boolean startsByItself;
    private final Map<MessageListenerContainer, Runnable> releases = new HashMap<>();

    /** Called before the binding is made. */
    FunctionBinding(String name, StreamHost.GuardedFunction function, BindingServiceProperties all) {
        this.name = name;
        this.function = function;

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
    synchronized void guard(Binding<?> binding, @Nullable KafkaMessageChannelBinder binder) {
        Object endpoint = new DirectFieldAccessor(binding).getPropertyValue("lifecycle");
        KafkaMessageDrivenChannelAdapter<?, ?> adapter = function.checking(() -> {
            if (binder == null || !(endpoint instanceof KafkaMessageDrivenChannelAdapter<?, ?> ofKafka)) {
                throw new IllegalStateException("its binding, " + name + ", is not on the Kafka binder");
            }
            Assert.state(
                    !binder.getExtendedConsumerProperties(name).isEnableDlq(),
                    "its binding has enable-dlq. Remove that: failed records become cases, which go to the compensation topic");

            return ofKafka;
        });
        removeErrorChannel(adapter);
        var container = (AbstractMessageListenerContainer<?, ?>)
                requireNonNull(new DirectFieldAccessor(adapter).getPropertyValue("messageListenerContainer"));
        releases.put(container, function.guard(container));
        if (startsByItself) {
            adapter.start();
            // Each was started here, so one that has stopped by the time of a new one has been replaced.
            List.copyOf(releases.keySet()).stream()
                    .filter(each -> !each.isRunning())
                    .forEach(replaced ->
                            requireNonNull(releases.remove(replaced)).run());
        }
    }

    /** It would log a failed record, and drop it. */
    @SuppressWarnings("NullAway") // An adapter begins without one, but has no other way back to that.
    private static void removeErrorChannel(KafkaMessageDrivenChannelAdapter<?, ?> adapter) {
        adapter.setErrorChannel(null);
    }
}
