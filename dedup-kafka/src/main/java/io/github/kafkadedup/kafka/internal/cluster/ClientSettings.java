package io.github.kafkadedup.kafka.internal.cluster;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.util.Assert;
import org.springframework.util.CollectionUtils;

/** A consumer's settings, and those of the library's own clients, which reach the same cluster in the same way. */
public final class ClientSettings {

    private final Map<String, Object> consumer;

    public ClientSettings(Map<?, ?> given) {
        consumer = flatten(given);
    }

    /** Copies settings, with the defaults that {@code Properties} keep apart. */
    public static Map<String, Object> flatten(Map<?, ?> given) {
        Map<String, Object> all = new HashMap<>();
        if (given instanceof Properties properties) {
            CollectionUtils.mergePropertiesIntoMap(properties, all);
        } else {
            given.forEach((name, value) -> all.put(name.toString(), value));
        }
        return all;
    }

    /** Takes what a running consumer has shown an interceptor, less that interceptor and its own setting. */
    public static ClientSettings ofRunning(Map<String, ?> shown, Class<?> interceptor, String setting) {
        ClientSettings settings = new ClientSettings(shown);
        // The values are resolved already, and one that holds a "${" must not be resolved again.
        settings.consumer.keySet().removeIf(name -> name.startsWith("config.providers") || name.equals(setting));
        List<String> others = settings.interceptorNames().stream()
                .filter(name -> !name.equals(interceptor.getName()))
                .toList();
        settings.consumer.put(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG, others);
        return settings;
    }

    public ClientSettings overriddenBy(Map<?, ?> overrides) {
        ClientSettings settings = new ClientSettings(consumer);
        settings.consumer.putAll(flatten(overrides));
        return settings;
    }

    /** Returns the settings as the consumer gives them to its deserializers, with references such as to files resolved. */
    public Map<String, Object> resolved() {
        return new AbstractConfig(new ConfigDef(), consumer, false).originals();
    }

    /** Returns the brokers' addresses, in a form that compares. */
    public Set<String> cluster() {
        return Set.copyOf(names(consumer, ConsumerConfig.BOOTSTRAP_SERVERS_CONFIG));
    }

    public @Nullable String group() {
        return Objects.toString(consumer.get(ConsumerConfig.GROUP_ID_CONFIG), null);
    }

    public Duration maxPollInterval() {
        return Duration.ofMillis(number(ConsumerConfig.MAX_POLL_INTERVAL_MS_CONFIG));
    }

    public int maxPollRecords() {
        return number(ConsumerConfig.MAX_POLL_RECORDS_CONFIG);
    }

    private int number(String name) {
        Object given = consumer.containsKey(name)
                ? resolved().get(name)
                : ConsumerConfig.configDef().defaultValues().get(name);
        return Integer.parseInt(String.valueOf(given).strip());
    }

    public boolean choosesIsolation() {
        return consumer.get(ConsumerConfig.ISOLATION_LEVEL_CONFIG) != null;
    }

    /** Returns the settings of a consumer without a group, which fetches from where and as much as the real one. */
    public Map<String, Object> forReading() {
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
    public Map<String, Object> shared() {
        Map<String, Object> shared = new HashMap<>(consumer);
        Set<String> consumerOnly = new HashSet<>(ConsumerConfig.configNames());
        consumerOnly.removeAll(AdminClientConfig.configNames());
        shared.keySet().removeAll(consumerOnly);
        shared.keySet()
                .removeAll(Set.of(ConsumerConfig.CLIENT_ID_CONFIG, "request.timeout.ms", "default.api.timeout.ms"));
        // These are for deserializers and for the library, and would keep listeners from sharing a client.
        shared.keySet().removeIf(name -> name.matches("(spring\\.(json|deserializer)|dedup)\\..*"));
        return shared;
    }

    public boolean commitsByItself(boolean byDefault) {
        return Boolean.parseBoolean(
                String.valueOf(consumer.getOrDefault(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG, byDefault))
                        .strip());
    }

    public List<String> interceptorNames() {
        return names(consumer, ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG);
    }

    /** Reads a setting that lists classes or other names, in any of the forms that Kafka takes. */
    public static List<String> names(Map<String, Object> settings, String name) {
        Object given = requireNonNullElse(settings.get(name), List.of());
        List<?> types = given instanceof Class<?>
                ? List.of(given)
                : (List<?>) ConfigDef.parseType(name, given, ConfigDef.Type.LIST);
        return types.stream()
                .map(each -> each instanceof Class<?> type ? type.getName() : each.toString())
                .toList();
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    public List<ConsumerInterceptor<Object, Object>> interceptors() {
        return (List) new AbstractConfig(new ConfigDef(), consumer, false)
                .getConfiguredInstances(interceptorNames(), ConsumerInterceptor.class, Map.of());
    }

    /** Makes the deserializer that a consumer would make from these settings. */
    public Deserializer<?> deserializer(boolean forKeys) {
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
