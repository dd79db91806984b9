package io.github.kafkadedup.kafka.internal.spring.setup;

import io.github.kafkadedup.kafka.internal.spring.container.SpringInternals;
import java.util.Set;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.core.Ordered;
import org.springframework.core.env.Environment;

/**
 * Boot writes {@code isolation.level=read_uncommitted} into every consumer's settings, where it would look like the
 * application's choice. This takes Boot's default away. Kafka's own is the same, so other consumers read as before.
 */
public record BootIsolationDefault(Environment environment) implements BeanPostProcessor, Ordered {
    private static final Set<String> KAFKA_PROPERTIES = Set.of(
            "org.springframework.boot.kafka.autoconfigure.KafkaProperties",
            "org.springframework.boot.autoconfigure.kafka.KafkaProperties");

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (KAFKA_PROPERTIES.contains(bean.getClass().getName())
                && !Binder.get(environment)
                        .bind("spring.kafka.consumer.isolation-level", String.class)
                        .isBound()) {
            SpringInternals.removeDefaultIsolation(bean);
        }
        return bean;
    }

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }
}
