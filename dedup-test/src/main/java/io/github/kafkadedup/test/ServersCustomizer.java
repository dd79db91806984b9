package io.github.kafkadedup.test;

import io.github.kafkadedup.test.internal.Workspace;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.MutablePropertySources;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;
import org.springframework.test.context.TestContextAnnotationUtils;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/**
 * Does what {@link RealServers} says. Spring keeps contexts running after their tests, so on a shared broker one's listeners
 * would take the next one's records.
 */
record ServersCustomizer(DatabaseKind kind) implements ContextCustomizer {
    private static final Map<String, Object> QUICK = Map.of(
            "dedup.jdbc.initialize-schema", "always",
            "dedup.reconcile-after", "0s",
            "dedup.retry.back-off", "50ms",
            "dedup.lock.ttl", "500ms",
            "spring.kafka.consumer.auto-offset-reset", "earliest",
            "spring.kafka.consumer.fetch-max-wait", "50ms");

    static final class Factory implements ContextCustomizerFactory {
        @Override
        public @Nullable ContextCustomizer createContextCustomizer(
                Class<?> test, List<ContextConfigurationAttributes> unused) {
            RealServers servers = TestContextAnnotationUtils.findMergedAnnotation(test, RealServers.class);
            return servers == null ? null : new ServersCustomizer(servers.database());
        }
    }

    @Override
    public void customizeContext(ConfigurableApplicationContext context, MergedContextConfiguration unused) {
        ConfigurableEnvironment environment = context.getEnvironment();
        Stream.of("cluster.nodes", "cluster.nodes[0]", "sentinel.master")
                .map(name -> "spring.data.redis." + name)
                .forEach(name -> Assert.state(
                        !environment.containsProperty(name),
                        "With " + name + " the test would use that Redis. Set it in a profile that tests do not have"));
        Workspace workspace = new Workspace("context");
        DefaultListableBeanFactory beans = (DefaultListableBeanFactory) context.getBeanFactory();
        // Registered first, so destroyed last.
        beans.registerDisposableBean("realServers", workspace::close);
        workspace.beforeShutdown(context::close);

        String broker = Servers.startKafka(workspace, true);
        TestDatabase database = workspace.own(kind.createOn(Servers.startDatabase(workspace, kind)));
        Map<String, Object> addresses = new HashMap<>(database.springProperties());
        addresses.put("spring.kafka.bootstrap-servers", broker);
        if (ClassUtils.isPresent(
                "org.springframework.data.redis.connection.RedisConnectionFactory", context.getClassLoader())) {
            InetSocketAddress redis = Servers.startRedis(workspace);
            addresses.put("spring.data.redis.url", "redis://" + redis.getHostString() + ":" + redis.getPort());
        }
        // Each of these would otherwise lead a test to the servers that the application's own settings name.
        Stream.of(
                        "spring.kafka.consumer.bootstrap-servers",
                        "spring.kafka.producer.bootstrap-servers",
                        "spring.kafka.streams.bootstrap-servers",
                        "spring.cloud.stream.kafka.binder.brokers")
                .forEach(name -> addresses.put(name, broker));
        Stream.of("", "consumer.", "producer.", "admin.")
                .map(client -> "spring.kafka." + client + "properties.bootstrap.servers")
                .filter(environment::containsProperty)
                .forEach(name -> addresses.put(name, broker));
        Stream.of("flyway.url", "liquibase.url", "datasource.hikari.jdbc-url")
                .map(name -> "spring." + name)
                .filter(environment::containsProperty)
                .forEach(url -> {
                    String prefix = url.substring(0, url.lastIndexOf('.') + 1);
                    addresses.put(url, database.url());
                    addresses.put(
                            prefix + (url.contains("hikari") ? "username" : "user"),
                            database.server().user());
                    addresses.put(prefix + "password", database.server().password());
                });
        MutablePropertySources sources = environment.getPropertySources();
        sources.addFirst(new MapPropertySource("realServers", addresses));
        sources.addLast(new MapPropertySource("realServersDefaults", QUICK));

        beans.registerSingleton("testTopics", workspace.own(new Topics(broker)));
        beans.registerSingleton("testDatabase", database);
        beans.registerBeanDefinition("listenerDrillFaults", new RootBeanDefinition(ListenerDrill.Faults.class));
    }
}
