package io.github.kafkadedup.kafka.internal.spring.stream;

import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.internal.sending.ProducerSettings;
import io.github.kafkadedup.kafka.internal.spring.container.SpringInternals;
import io.github.kafkadedup.kafka.internal.spring.setup.BootIsolationDefault;
import io.github.kafkadedup.kafka.internal.spring.setup.Declaration;
import io.github.kafkadedup.kafka.internal.spring.setup.FunctionConsumer;
import io.github.kafkadedup.kafka.internal.spring.setup.GuardedContainers;
import io.github.kafkadedup.kafka.internal.spring.setup.ListenerAdvisor;
import io.github.kafkadedup.kafka.internal.spring.setup.ProducerRegistration;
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
    private final Map<String, FunctionBinding> byName = new ConcurrentHashMap<>();
    private volatile @Nullable RuntimeException refusal;
    private volatile boolean running;

    public StreamBindings(ConfigurableApplicationContext context) {
        this.context = context;
    }

    @Override
    public void start() {
        for (FunctionConsumer function : context.getBean(ListenerAdvisor.class).functions()) {
            String usual = function.name() + "-in-0";
            String name = context.getBean(StreamFunctionProperties.class)
                    .getBindings()
                    .getOrDefault(usual, usual);
            byName.computeIfAbsent(
                    name, unused -> function.declaration().method().checking(() -> prepare(name, function)));
        }
        running = true;
    }

    private FunctionBinding prepare(String name, FunctionConsumer function) {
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
        GuardedContainers containers = context.getBean(GuardedContainers.class);
        Declaration declared = function.declaration();
        // Bindings are made after the settings have been checked for unknown scopes.
        GuardedMethod.engines(context)
                .settings()
                .scope(containers.scopeName(function.bean(), declared.code(), declared.annotation()))
                .setOpenedLater(true);
        return new FunctionBinding(name, function, context.getBean(BindingServiceProperties.class), containers);
    }

    @Override
    public void afterBinderContextInitialized(String binderName, ConfigurableApplicationContext binderContext) {
        KafkaMessageChannelBinder binder =
                binderContext.getBeanProvider(KafkaMessageChannelBinder.class).getIfUnique();
        if (binder != null) {
            // The binder's context has Boot's Kafka settings once more.
            BootIsolationDefault isolation = new BootIsolationDefault(binderContext.getEnvironment());
            binderContext
                    .getBeansOfType(Object.class, false, false)
                    .forEach((name, bean) -> isolation.postProcessAfterInitialization(bean, name));
            catchSends("binder:" + binderName, binder, binderContext.getBean(KafkaBinderConfigurationProperties.class));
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
        ProducerRegistration producers = context.getBean(ProducerRegistration.class);
        // A StreamBridge binds at its first send, and what a dead instance has stored must not wait for that.
        Map<String, Object> defaults = settings.mergedProducerConfiguration();
        producers.install(new DefaultKafkaProducerFactory<>(defaults), name);
        binder.addClientFactoryCustomizer(new ClientFactoryCustomizer() {
            @Override
            public void configure(ProducerFactory<?, ?> factory) {
                if (factory instanceof DefaultKafkaProducerFactory<?, ?> usual) {
                    // A binding may have credentials or limits of its own.
                    producers.install(
                            usual,
                            ProducerSettings.of(usual.getConfigurationProperties())
                                    .relayName(name, ProducerSettings.of(defaults)));
                }
            }
        });
    }

    /** The binder would take a refusal for an outage, and bind again and again. */
    private void guard(Binding<?> binding, @Nullable KafkaMessageChannelBinder binder) {
        FunctionBinding own = byName.get(binding.getBindingName());
        try {
            if (own != null) {
                own.guard(SpringInternals.endpointOf(binding), binder);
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
