package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.boot.DedupAutoConfiguration;
import io.github.kafkadedup.kafka.internal.spring.setup.BootIsolationDefault;
import io.github.kafkadedup.kafka.internal.spring.setup.FunctionHost;
import io.github.kafkadedup.kafka.internal.spring.setup.GuardedContainers;
import io.github.kafkadedup.kafka.internal.spring.setup.ListenerAdvisor;
import io.github.kafkadedup.kafka.internal.spring.setup.ListenerRegistration;
import io.github.kafkadedup.kafka.internal.spring.setup.ProducerRegistration;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

/** Makes {@link Deduplicated} work. Without Boot, {@code @Import} it beside a {@code Deduplicator} bean. */
@AutoConfiguration(after = DedupAutoConfiguration.class)
public final class DedupKafkaAutoConfiguration {
    private DedupKafkaAutoConfiguration() {}

    @Bean
    static ListenerAdvisor dedupListenerAdvisor() {
        return new ListenerAdvisor();
    }

    @Bean
    static GuardedContainers dedupGuardedContainers(ConfigurableApplicationContext context) {
        return new GuardedContainers(context);
    }

    @Bean
    static ListenerRegistration dedupListenerRegistration(
            ConfigurableApplicationContext context, ListenerAdvisor advisor, GuardedContainers containers) {
        return new ListenerRegistration(context, advisor, containers);
    }

    @Bean
    static ProducerRegistration dedupProducerRegistration() {
        return new ProducerRegistration();
    }

    @Bean
    static BootIsolationDefault dedupBootIsolationDefault(Environment environment) {
        return new BootIsolationDefault(environment);
    }

    @Bean
    static ParkingRecoverer parkingRecoverer() {
        return new ParkingRecoverer();
    }

    @Bean
    static FunctionHost dedupFunctionHost(ConfigurableApplicationContext context) {
        return new FunctionHost(context);
    }
}
