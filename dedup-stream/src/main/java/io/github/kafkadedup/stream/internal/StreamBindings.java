package io.github.kafkadedup.stream.internal;

import io.github.kafkadedup.stream.spi.StreamHost;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.cloud.stream.binder.Binding;
import org.springframework.cloud.stream.binder.BindingCreatedEvent;
import org.springframework.cloud.stream.binder.DefaultBinderFactory;
import org.springframework.cloud.stream.binder.kafka.KafkaMessageChannelBinder;
import org.springframework.cloud.stream.binder.kafka.config.ClientFactoryCustomizer;
import org.springframework.cloud.stream.binder.kafka.properties.KafkaBinderConfigurationProperties;
import org.springframework.cloud.stream.config.BindingServiceProperties;
import org.springframework.cloud.stream.function.StreamFunctionProperties;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.util.Assert;

/** Finds the bindings of deduplicated functions, and gives the Kafka binder's producers an outbox. */
public final class StreamBindings
        implements DefaultBinderFactory.Listener, SmartLifecycle, ApplicationListener<ContextRefreshedEvent> {
    private static final Logger LOG = LoggerFactory.getLogger(StreamBindings.class);

    private final ConfigurableApplicationContext context;
    private final StreamHost host;
    private final Map<String, FunctionBinding> byName = new ConcurrentHashMap<>();
    private volatile @Nullable RuntimeException refusal;
    private volatile boolean running;

    StreamBindings(ConfigurableApplicationContext context, StreamHost host) {
        this.host = host;
        this.context = context;
    }

    @Override
    public void start() {
        for (StreamHost.GuardedFunction function : host.functions()) {
            String usual = function.name() + "-in-0";
            String name = context.getBean(StreamFunctionProperties.class)
                    .getBindings()
                    .getOrDefault(usual, usual);
            byName.computeIfAbsent(name, unused -> function.checking(() -> prepare(name, function)));
        }
        running = true;
    }

    private FunctionBinding prepare(String name, StreamHost.GuardedFunction function) {
        List<String> definitions = List.of(context.getEnvironment()
                .getProperty("spring.cloud.function.definition", "")
                .replace(" ", "")
                .split(";", -1));
        Assert.state(
                definitions.stream()
                                .map(each -> List.of(each.split("[|,]", -1)))
                                .noneMatch(parts -> parts.size() > 1 && parts.contains(function.name()))
                        && !context.containsBean("functionRouter-in-0"),
                "a composed function, or the function router, could call it from a binding that is not guarded. Do not compose or route it");
        Assert.state(
                context.containsBean(name),
                "it has no binding " + name + ". Name it in spring.cloud.function.definition");
        function.announceScope();
        return new FunctionBinding(name, function, context.getBean(BindingServiceProperties.class));
    }

    @Override
    public void afterBinderContextInitialized(String binderName, ConfigurableApplicationContext binderContext) {
        KafkaMessageChannelBinder binder =
                binderContext.getBeanProvider(KafkaMessageChannelBinder.class).getIfUnique();
        if (binder != null) {
            host.prepare(binderContext);
            catchSends(binderName, binder, binderContext.getBean(KafkaBinderConfigurationProperties.class));
        }
        binderContext.addApplicationListener((ApplicationListener<ApplicationEvent>) event -> {
            if (event instanceof BindingCreatedEvent
                    && event.getSource() instanceof Binding<?> binding
                    && binding.isInput()) {
                guard(binding, binder);
            }
        });
    }

    private void catchSends(
            String name, KafkaMessageChannelBinder binder, KafkaBinderConfigurationProperties settings) {

        // A StreamBridge binds at its first send, and what a dead instance has stored must not wait for that.
        Map<String, Object> defaults = settings.mergedProducerConfiguration();
        host.catchSends(new DefaultKafkaProducerFactory<>(defaults), name, defaults);
        binder.addClientFactoryCustomizer(new ClientFactoryCustomizer() {
            @Override
            public void configure(ProducerFactory<?, ?> factory) {
                if (factory instanceof DefaultKafkaProducerFactory<?, ?> usual) {
                    host.catchSends(usual, name, defaults);
                }
            }
        });
    }

    /** The binder would take a refusal for an outage, and bind again and again. */
    private void guard(Binding<?> binding, @Nullable KafkaMessageChannelBinder binder) {
        FunctionBinding own = byName.get(binding.getBindingName());
        try {
            if (own != null) {
                own.guard(binding, binder);
            }
        } catch (RuntimeException e) {
            LOG.error("The binding {} is not started: {}", binding.getBindingName(), e.getMessage());
            refusal = e;
        }
    }

    @Override
    public void onApplicationEvent(ContextRefreshedEvent event) {
        RuntimeException refused = refusal;
        if (refused != null && event.getApplicationContext().equals(context)) {
            throw refused;
        }
    }

    @Override
    public void stop() {
        running = false;
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public int getPhase() {
        return Integer.MIN_VALUE + 1;
    }
}
