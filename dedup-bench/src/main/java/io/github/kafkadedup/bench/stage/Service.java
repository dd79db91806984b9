package io.github.kafkadedup.bench.stage;

import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.core.boot.DedupAutoConfiguration;
import io.github.kafkadedup.kafka.DedupKafkaAutoConfiguration;
import io.github.kafkadedup.test.Loopback;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import javax.sql.DataSource;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcTemplateAutoConfiguration;
import org.springframework.boot.kafka.autoconfigure.KafkaAutoConfiguration;
import org.springframework.boot.transaction.autoconfigure.TransactionAutoConfiguration;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.support.PropertySourcesPlaceholderConfigurer;
import org.springframework.core.env.MapPropertySource;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.MessageListenerContainer;

/** A Boot application around some listeners, with Boot's and the library's defaults unless the properties say otherwise. */
@ImportAutoConfiguration({
    DataSourceTransactionManagerAutoConfiguration.class,
    JdbcTemplateAutoConfiguration.class,
    TransactionAutoConfiguration.class,
    KafkaAutoConfiguration.class,
    DedupAutoConfiguration.class,
    DedupKafkaAutoConfiguration.class
})
public final class Service {
    private Service() {}

    /** Starts it with its listeners stopped. */
    public static AnnotationConfigApplicationContext start(
            Map<String, Object> properties, DataSource dataSource, int redisPort, Class<?>... listeners) {
        Map<String, Object> all = new HashMap<>(Map.of(
                "spring.kafka.consumer.auto-offset-reset",
                "earliest",
                "spring.kafka.consumer.value-deserializer",
                Order.Reader.class.getName(),
                "spring.kafka.listener.auto-startup",
                false,
                "dedup.jdbc.initialize-schema",
                "always"));
        all.putAll(properties);
        AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("bench", all));
        context.registerBean(PropertySourcesPlaceholderConfigurer.class);
        context.registerBean(DataSource.class, () -> dataSource);
        DataSource inner =
                dataSource instanceof DelegatingDataSource wrapper ? wrapper.getTargetDataSource() : dataSource;
        if (inner instanceof TenantRouting routing) {
            context.registerBean(Tenants.class, routing::asTenants);
        }
        context.registerBean(
                LettuceConnectionFactory.class, () -> new LettuceConnectionFactory(Loopback.HOST, redisPort));
        context.register(listeners);
        context.register(Service.class);
        context.refresh();
        return context;
    }

    public static Collection<MessageListenerContainer> containers(ApplicationContext context) {
        return context.getBean(KafkaListenerEndpointRegistry.class).getListenerContainers();
    }
}
