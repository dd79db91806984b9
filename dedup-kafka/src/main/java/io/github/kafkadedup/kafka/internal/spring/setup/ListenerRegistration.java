package io.github.kafkadedup.kafka.internal.spring.setup;

import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import io.github.kafkadedup.kafka.internal.spring.listening.GuardedListener;
import java.lang.reflect.Method;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.DisposableBean;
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
public final class ListenerRegistration implements KafkaListenerConfigurer, SmartLifecycle, DisposableBean {
    private final ConfigurableApplicationContext context;
    private final ListenerAdvisor advisor;
    private final ListenerScopes scopes;
    private final List<ContainerSubscription> subscriptions = new CopyOnWriteArrayList<>();

    private volatile boolean running;

    public ListenerRegistration(ConfigurableApplicationContext context, ListenerAdvisor advisor) {
        this.context = context;
        this.advisor = advisor;
        this.scopes = new ListenerScopes(context.getBeanFactory());
    }

    @Override
    public void configureKafkaListeners(KafkaListenerEndpointRegistrar registrar) {
        registrar.setEndpointRegistry(new GuardingRegistry(Objects.requireNonNullElseGet(
                registrar.getEndpointRegistry(),
                () -> context.getBean(
                        KafkaListenerConfigUtils.KAFKA_LISTENER_ENDPOINT_REGISTRY_BEAN_NAME,
                        KafkaListenerEndpointRegistry.class))));
    }

    private synchronized void guard(KafkaListenerEndpoint endpoint, MessageListenerContainer container) {
        if (!(endpoint instanceof MethodKafkaListenerEndpoint<?, ?> listener)) {
            return;
        }
        Object bean = listener.getBean();
        Class<?> type = ClassUtils.getUserClass(AopUtils.getTargetClass(bean));
        List<Method> all = endpoint instanceof MultiMethodKafkaListenerEndpoint<?, ?> several
                ? several.getMethods()
                : List.of(listener.getMethod());
        List<GuardedMethod> methods = all.stream()
                .filter(method -> ListenerAdvisor.annotatedElement(type, method) != null)
                .map(method -> new GuardedMethod(type, method))
                .sorted(Comparator.comparing(method -> method.method().toString()))
                .toList();
        if (methods.isEmpty()) {
            return;
        }
        methods.forEach(method -> method.check(() -> {
            advisor.bind(bean, method);
            Assert.state(
                    all.size() == methods.size(),
                    "other @KafkaHandler methods of its class are not, so their records could be neither parked nor"
                            + " kept in order. Annotate each of them, or the class");
        }));
        ContainerSubscription subscription =
                methods.get(0).checking(() -> new ContainerSubscription(SpringContainer.of(container)));
        subscriptions.add(subscription);
        boolean classLevel = endpoint instanceof MultiMethodKafkaListenerEndpoint;
        List<GuardedListener> handlers = scopes.handlers(bean, type, methods, subscription, classLevel);
        handlers.forEach(subscription::add);
        ContainerInstaller.install(
                subscription, handlers.get(0).method().annotation().groupCommit(), context);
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

    @Override
    public void destroy() {

        scopes.close();
        subscriptions.forEach(ContainerSubscription::close);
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
            ProxyFactory guarding = new ProxyFactory(KafkaListenerContainerFactory.class, (MethodInterceptor) call -> {
                MessageListenerContainer container = factory.createListenerContainer(endpoint);
                guard(endpoint, container);
                return container;
            });
            real.registerListenerContainer(endpoint, (KafkaListenerContainerFactory<?>) guarding.getProxy(), startNow);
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
