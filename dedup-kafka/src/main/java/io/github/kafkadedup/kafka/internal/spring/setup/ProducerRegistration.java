package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.kafka.internal.sending.ProducerSettings;
import io.github.kafkadedup.kafka.internal.spring.container.SpringInternals;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.BeanFactoryAware;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.Ordered;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.core.RoutingKafkaTemplate;

/** Finds the application's producer factories, those that only a template has among them, and gives each an outbox. */
public final class ProducerRegistration
        implements BeanPostProcessor, Ordered, BeanFactoryAware, SmartInitializingSingleton {
    private final List<Publisher> early = new ArrayList<>();
    private @Nullable ConfigurableListableBeanFactory beans;
    private @Nullable EngineRegistry engines;

    @Override
    public void setBeanFactory(BeanFactory beans) {
        this.beans = (ConfigurableListableBeanFactory) beans;
    }

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean instanceof ProducerFactory<?, ?> factory) {
            install(factory, name, "");
        } else if (bean instanceof RoutingKafkaTemplate routing) {
            SpringInternals.routes(routing).forEach((topics, factory) -> install(factory, name, "/" + topics));
        } else if (bean instanceof KafkaTemplate<?, ?> template) {
            install(template.getProducerFactory(), name, "");
        }
        return bean;
    }

    /** A mock has no post-processors, and a mocked template no factory. */
    private synchronized void install(@Nullable ProducerFactory<?, ?> given, String bean, String route) {
        Object target = given == null ? null : requireNonNullElse(AopProxyUtils.getSingletonTarget(given), given);
        if (!(target instanceof DefaultKafkaProducerFactory<?, ?> factory) || ProducerInstaller.isIn(factory)) {
            return;
        }
        // The instances of a prototype may be for different clusters.
        ConfigurableListableBeanFactory all = requireNonNull(beans);
        String cluster = all.containsBeanDefinition(bean)
                        && all.getMergedBeanDefinition(bean).isSingleton()
                ? ""
                : "@"
                        + ProducerSettings.of(factory.getConfigurationProperties())
                                .cluster();
        install(factory, bean + route + cluster);
    }

    /** Takes a name that is the same in every instance. */
    public synchronized void install(DefaultKafkaProducerFactory<?, ?> factory, String name) {
        Publisher relay = new ProducerInstaller<>(factory, name).relay();
        if (engines != null) {
            engines.relayThrough(relay);
        } else {
            early.add(relay);
        }
    }

    /** Only now, so that a post-processor does not create the data source ahead of its time. */
    @Override
    public synchronized void afterSingletonsInstantiated() {
        requireNonNull(beans).getBeanProvider(EngineRegistry.Owner.class).ifUnique(deduplicator -> {
            EngineRegistry found = EngineRegistry.of(deduplicator);
            early.forEach(found::relayThrough);
            early.clear();
            engines = found;
        });
    }

    /** As with the other post-processors, an order keeps its creation from having the data source made too early. */
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }
}
