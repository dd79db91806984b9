package io.github.kafkadedup.kafka.internal.spring.setup;

import io.github.kafkadedup.kafka.internal.sending.ProducerSettings;
import io.github.kafkadedup.stream.spi.StreamHost;
import java.util.List;
import java.util.Map;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;

/** Guards what Spring Cloud Stream's binder makes, in the same way as any container or producer factory. */
public record FunctionHost(ConfigurableApplicationContext context) implements StreamHost {
    @Override
    public List<GuardedFunction> functions() {
        return List.copyOf(context.getBean(ListenerAdvisor.class).functions());
    }

    /** The binder's context has Boot's Kafka settings once more. */
    @Override
    public void prepare(ConfigurableApplicationContext binderContext) {
        BootIsolationDefault isolation = new BootIsolationDefault(binderContext.getEnvironment());
        binderContext
                .getBeansOfType(Object.class, false, false)
                .forEach((name, bean) -> isolation.postProcessAfterInitialization(bean, name));
    }

    @Override
    public void catchSends(DefaultKafkaProducerFactory<?, ?> factory, String binder, Map<String, Object> usual) {
        // A binding may have credentials or limits of its own.
        String name = ProducerSettings.of(factory.getConfigurationProperties())
                .relayName("binder:" + binder, ProducerSettings.of(usual));
        context.getBean(ProducerRegistration.class).install(factory, name);
    }
}
