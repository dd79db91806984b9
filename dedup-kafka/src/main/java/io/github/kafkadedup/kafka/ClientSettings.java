package io.github.kafkadedup.kafka;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.beans.BeanUtils;
import org.springframework.util.Assert;

/** A consumer's settings, and those of the library's own clients, which reach the same cluster in the same way. */
final class ClientSettings {
    private static final String PROVIDERS = "config.providers";

    private final Map<String, Object> consumer;

    ClientSettings(Map<?, ?> given) {
        consumer = new HashMap<>();
        if (given instanceof Properties properties) {
            properties.stringPropertyNames().forEach(name -> consumer.put(name, properties.getProperty(name)));
        }
        given.forEach((name, value) -> consumer.put(name.toString(), value));
    }

    /** Takes what a running consumer has shown its interceptors, less what the library has added. */
    static ClientSettings ofRunning(Map<String, ?> shown) {
        ClientSettings settings = new ClientSettings(shown);
        // The values are resolved already, and one that holds a "${" must not be resolved again.
        settings.consumer.keySet().removeIf(name -> name.startsWith(PROVIDERS) || name.equals(PollWatcher.TARGET));
        settings.consumer.put(
                ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG,
                settings.interceptorTypes().stream()
                        .filter(type -> !type.equals(PollWatcher.class.getName()))
                        .toList());
        return settings;
    }

    ClientSettings overriddenBy(Map<?, ?> overrides) {
        ClientSettings settings = new ClientSettings(consumer);
        settings.consumer.putAll(new ClientSettings(overrides).consumer);
        return settings;
    }

    /** Returns the settings as the consumer gives them to its deserializers, with references such as to files resolved. */
    Map<String, Object> resolved() {
        return new AbstractConfig(new ConfigDef(), consumer, false).originals();
    }

    boolean choosesIsolation() {
        return consumer.get(ConsumerConfig.ISOLATION_LEVEL_CONFIG) != null;
    }

    /** Returns the settings of a consumer without a group, which fetches from where and as much as the real one. */
    Map<String, Object> forReading() {
        Map<String, Object> reading = shared();
        Stream.of(
                        "client.rack",
                        "fetch.max.bytes",
                        "max.partition.fetch.bytes",
                        "fetch.max.wait.ms",
                        "request.timeout.ms")
                .filter(consumer::containsKey)
                .forEach(name -> reading.put(name, consumer.get(name)));
        reading.putAll(Map.of("auto.offset.reset", "none", "allow.auto.create.topics", false));
        return reading;
    }
    /** Keeps what all clients share, and what Kafka does not know, such as the options of a login module. */
    Map<String, Object> shared() {
        Map<String, Object> shared = new HashMap<>(consumer);
        Set<String> consumerOnly = new HashSet<>(ConsumerConfig.configNames());
        consumerOnly.removeAll(AdminClientConfig.configNames());
        shared.keySet().removeAll(consumerOnly);
        shared.keySet()
                .removeAll(Set.of(ConsumerConfig.CLIENT_ID_CONFIG, "request.timeout.ms", "default.api.timeout.ms"));
        return shared;
    }

    boolean commitsByItself(boolean byDefault) {
        return Boolean.parseBoolean(
                String.valueOf(consumer.getOrDefault(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG, byDefault))
                        .strip());
    }

    /** Returns the consumer's interceptors, as classes or as names. */
    List<?> interceptorTypes() {
        Object given = consumer.getOrDefault(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG, List.of());
        return given instanceof Class<?> type
                ? List.of(type)
                : (List<?>) ConfigDef.parseType(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG, given, ConfigDef.Type.LIST);
    }

    @SuppressWarnings("unchecked")
    List<ConsumerInterceptor<Object, Object>> interceptors() {
        List<ConsumerInterceptor<Object, Object>> made = new ArrayList<>();
        for (Object type : interceptorTypes()) {
            Class<?> loaded = (Class<?>)
                    ConfigDef.parseType(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG, type, ConfigDef.Type.CLASS);
            ConsumerInterceptor<Object, Object> interceptor =
                    (ConsumerInterceptor<Object, Object>) BeanUtils.instantiateClass(loaded);
            interceptor.configure(resolved());
            made.add(interceptor);
        }
        return made;
    }

    /** Makes the deserializer that a consumer would make from these settings. */
    Deserializer<?> deserializer(boolean forKeys) {
        String name =
                forKeys ? ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG : ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG;
        Map<String, Object> resolved = resolved();
        Object type = ConfigDef.parseType(name, resolved.get(name), ConfigDef.Type.CLASS);
        Assert.state(type != null, name + " is not set, so parked records could not be replayed");
        Deserializer<?> deserializer = (Deserializer<?>) BeanUtils.instantiateClass((Class<?>) type);
        deserializer.configure(resolved, forKeys);
        return deserializer;
    }
}
