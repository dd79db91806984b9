package io.github.kafkadedup.kafka.internal.spring.setup;

import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.SmartLifecycle;
import org.springframework.kafka.annotation.KafkaListenerConfigurer;
import org.springframework.kafka.config.KafkaListenerConfigUtils;
import org.springframework.kafka.config.KafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpoint;
import org.springframework.kafka.config.KafkaListenerEndpointRegistrar;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.config.MethodKafkaListenerEndpoint;
import org.springframework.kafka.config.MultiMethodKafkaListenerEndpoint;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/** Gets hold of each finished, unstarted container, whoever's factory made it, and guards those that need it. */
public final class ListenerRegistration implements KafkaListenerConfigurer, SmartLifecycle {
    private final ConfigurableApplicationContext context;
    private final ListenerAdvisor advisor;
    private final GuardedContainers containers;
    private final Map<ContainerSubscription, KafkaListenerEndpointRegistry> registered = new ConcurrentHashMap<>();
    private final AtomicBoolean sweeping = new AtomicBoolean();
    private volatile boolean running;

    public ListenerRegistration(
            ConfigurableApplicationContext context, ListenerAdvisor advisor, GuardedContainers containers) {
        this.context = context;
        this.advisor = advisor;
        this.containers = containers;
    }

    @Override
    public void configureKafkaListeners(KafkaListenerEndpointRegistrar registrar) {
        registrar.setEndpointRegistry(new GuardingRegistry(Objects.requireNonNullElseGet(
                registrar.getEndpointRegistry(),
                () -> context.getBean(
                        KafkaListenerConfigUtils.KAFKA_LISTENER_ENDPOINT_REGISTRY_BEAN_NAME,
                        KafkaListenerEndpointRegistry.class))));
    }

    /** Returns null for a container whose listener is not deduplicated. */
    private @Nullable ContainerSubscription guard(KafkaListenerEndpoint endpoint, MessageListenerContainer container) {
        if (!(endpoint instanceof MethodKafkaListenerEndpoint<?, ?> listener)) {
            return null;
        }
        Object bean = listener.getBean();
        Class<?> type = ClassUtils.getUserClass(AopUtils.getTargetClass(bean));
        List<Method> all = endpoint instanceof MultiMethodKafkaListenerEndpoint<?, ?> several
                ? several.getMethods()
                : List.of(listener.getMethod());
        List<Declaration> declarations = all.stream()
                .filter(method -> ListenerAdvisor.annotatedElement(type, method) != null)
                .map(method -> Declaration.of(type, method))
                .sorted(Comparator.comparing(
                        declared -> declared.method().method().toString()))
                .toList();
        if (declarations.isEmpty()) {
            return null;
        }
        declarations.forEach(declared -> declared.method().check(() -> {
            advisor.bind(bean, declared.method());
            Assert.state(
                    all.size() == declarations.size(),
                    "other @KafkaHandler methods of its class are not, so their records could be neither parked nor"
                            + " kept in order. Annotate each of them, or the class");
        }));
        // The bean may take the place of one that has just been taken away.
        releaseUnregistered();
        return containers.guard(bean, declarations, container, endpoint instanceof MultiMethodKafkaListenerEndpoint);
    }

    /** Spring publishes no event when a container is unregistered. */
    private void watch(ContainerSubscription subscription, KafkaListenerEndpointRegistry registry) {
        registered.put(subscription, registry);
        if (!sweeping.getAndSet(true)) {
            Scheduler scheduler = subscription.firstScope().scheduler();
            scheduler
                    .job(Scheduler.Pool.SWEEPS, "listener containers", Scheduler.once(this::releaseUnregistered))
                    .every(Duration.ofSeconds(1));
        }
    }

    private synchronized void releaseUnregistered() {
        registered.forEach((subscription, registry) -> {
            MessageListenerContainer container = subscription.container().get();
            if (!container.isRunning() && !registry.getListenerContainers().contains(container)) {
                registered.remove(subscription);
                containers.release(subscription);
            }
        });
    }

    @Override
    public void start() {
        advisor.requireAllBound();
        running = true;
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

    /** Only the registrar sees this one. The containers live in the application's own registry. */
    private final class GuardingRegistry extends KafkaListenerEndpointRegistry {
        private final KafkaListenerEndpointRegistry real;

        GuardingRegistry(KafkaListenerEndpointRegistry real) {
            this.real = real;
        }

        @Override
        public void registerListenerContainer(
                KafkaListenerEndpoint endpoint, KafkaListenerContainerFactory<?> factory, boolean startNow) {
            List<ContainerSubscription> made = new ArrayList<>();
            ProxyFactory guarding = new ProxyFactory(KafkaListenerContainerFactory.class, (MethodInterceptor) call -> {
                MessageListenerContainer container = factory.createListenerContainer(endpoint);
                Optional.ofNullable(guard(endpoint, container)).ifPresent(made::add);
                return container;
            });
            try {
                real.registerListenerContainer(
                        endpoint, (KafkaListenerContainerFactory<?>) guarding.getProxy(), startNow);
            } finally {
                // Only now, since until then it looks like one that has been unregistered.
                made.forEach(subscription -> watch(subscription, real));
            }
        }

        @Override
        public @Nullable MessageListenerContainer getListenerContainer(String id) {
            return real.getListenerContainer(id);
        }

        @Override
        public Collection<MessageListenerContainer> getListenerContainers() {
            return real.getListenerContainers();
        }

        @Override
        public Set<String> getListenerContainerIds() {
            return real.getListenerContainerIds();
        }
    }
}
