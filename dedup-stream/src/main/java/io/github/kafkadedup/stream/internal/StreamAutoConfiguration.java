package io.github.kafkadedup.stream.internal;

import io.github.kafkadedup.stream.spi.StreamHost;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

/** Does nothing in an application without Spring Cloud Stream's Kafka binder. */
@AutoConfiguration(afterName = "io.github.kafkadedup.kafka.DedupKafkaAutoConfiguration")
@ConditionalOnClass(name = "org.springframework.cloud.stream.binder.kafka.KafkaMessageChannelBinder")
@ConditionalOnBean(StreamHost.class)
public final class StreamAutoConfiguration {
    private StreamAutoConfiguration() {}

    @Bean
    static StreamBindings dedupStreamBindings(ConfigurableApplicationContext context, StreamHost host) {
        return new StreamBindings(context, host);
    }
}
