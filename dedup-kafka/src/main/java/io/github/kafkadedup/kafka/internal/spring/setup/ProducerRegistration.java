package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.kafka.internal.spring.container.SpringInternals;
import java.util.IdentityHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.BeanFactoryAware;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.core.RoutingKafkaTemplate;

/** Finds the application's producer factories, those that only a template has among them, and gives each an outbox. */
public final class ProducerRegistration implements BeanPostProcessor, BeanFactoryAware, SmartInitializingSingleton {
    private final IdentityHashMap<ProducerFactory<?, ?>, Publisher> relays = new IdentityHashMap<>();
    private @Nullable BeanFactory beans;
    private @Nullable EngineRegistry engines;

    @Override
    public void setBeanFactory(BeanFactory beans) {
        this.beans = beans;
    }

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean instanceof ProducerFactory<?, ?> factory) {
            install(factory, name);
        } else if (bean instanceof RoutingKafkaTemplate routing) {
            SpringInternals.routes(routing).forEach((topics, factory) -> install(factory, name + "/" + topics));
        } else if (bean instanceof KafkaTemplate<?, ?> template) {
            install(template.getProducerFactory(), name);
        }
        return bean;
    }

    /** Another kind of factory, such as a mock, has no post-processors. */
    private synchronized void install(ProducerFactory<?, ?> given, String name) {
        if (requireNonNullElse(AopProxyUtils.getSingletonTarget(given), given)
                        instanceof DefaultKafkaProducerFactory<?, ?> factory
                && !relays.containsKey(factory)) {
            Publisher relay = new ProducerInstaller<>(factory, name).relay();
            relays.put(factory, relay);
            if (engines != null) {
                engines.relayThrough(relay);
            }
        }
    }

    /** Only now, so that a post-processor does not create the data source ahead of its time. */
    @Override
    public synchronized void afterSingletonsInstantiated() {
        requireNonNull(beans).getBeanProvider(EngineRegistry.Owner.class).ifUnique(deduplicator -> {
            EngineRegistry found = EngineRegistry.of(deduplicator);
            relays.values().forEach(found::relayThrough);
            engines = found;
        });
    }
}
