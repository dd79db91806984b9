package io.github.kafkadedup.kafka.internal.sending;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.Serializer;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.util.Assert;

/** A producer's settings, and those of the producer that relays its stored sends. */
public record ProducerSettings(Map<String, Object> all) {
    // A topic that is missing must hold up the others for no longer than this.
    private static final int LONGEST_BLOCK_MS = 100;

    public static ProducerSettings of(Map<?, ?> given) {
        return new ProducerSettings(ClientSettings.flatten(given));
    }

    /** Returns the brokers' addresses, spelt the same way whatever their order. */
    public String cluster() {
        String name = ProducerConfig.BOOTSTRAP_SERVERS_CONFIG;
        List<?> servers = (List<?>) ConfigDef.parseType(name, all.getOrDefault(name, ""), ConfigDef.Type.LIST);
        return servers.stream().map(Object::toString).sorted().collect(joining(","));
    }

    /** Resolves references, such as those to files. */
    public Map<String, Object> resolved() {
        return new AbstractConfig(new ConfigDef(), all, false).originals();
    }

    /** Returns the size of the largest record that the producer takes. */
    long largestRecord() {
        Map<String, Object> resolved = resolved();
        Map<String, Object> defaults = ProducerConfig.configDef().defaultValues();
        return Stream.of(ProducerConfig.MAX_REQUEST_SIZE_CONFIG, ProducerConfig.BUFFER_MEMORY_CONFIG)
                .mapToLong(name -> Long.parseLong(String.valueOf(resolved.getOrDefault(name, defaults.get(name)))
                        .strip()))
                .min()
                .orElseThrow();
    }

    /** Makes and configures the classes that a setting names. */
    <T> List<T> instances(String name, Class<T> type) {
        return new AbstractConfig(new ConfigDef(), all, false)
                .getConfiguredInstances(ClientSettings.names(all, name), type, Map.of());
    }

    /** Returns the class that the producer's serializer has. */
    public @Nullable Class<?> serializerClass(boolean forKeys) {
        String name =
                forKeys ? ProducerConfig.KEY_SERIALIZER_CLASS_CONFIG : ProducerConfig.VALUE_SERIALIZER_CLASS_CONFIG;
        return (Class<?>) ConfigDef.parseType(name, resolved().get(name), ConfigDef.Type.CLASS);
    }

    /** Makes the serializer that a producer would make from these settings. */
    public Serializer<?> serializer(boolean forKeys) {
        Class<?> type = serializerClass(forKeys);
        Assert.isTrue(type != null, "The producer's settings name no " + (forKeys ? "key" : "value") + ".serializer");
        Serializer<?> serializer = (Serializer<?>) BeanUtils.instantiateClass(type);
        serializer.configure(resolved(), forKeys);
        return serializer;
    }

    /** Returns the relay's settings that another producer's would not have, such as its credentials, as text. */
    private String differenceForRelay(ProducerSettings other) {
        Map<String, Object> own = new ProducerSettings(resolved()).forRelay();
        Map<String, Object> others = new ProducerSettings(other.resolved()).forRelay();
        return ProducerConfig.configNames().stream()
                .filter(name -> !name.matches("client\\.id|.*\\.serializer|config\\.providers"))
                .filter(name -> !String.valueOf(own.get(name)).equals(String.valueOf(others.get(name))))
                .sorted()
                .map(name -> name + "=" + own.get(name))
                .collect(joining(","));
    }

    /** Leaves out what has been applied when the send was stored, and overrides what could lose or reorder it. */
    Map<String, Object> forRelay() {
        Map<String, Object> relay = new HashMap<>(all);
        relay.keySet()
                .removeAll(Set.of(
                        ProducerConfig.INTERCEPTOR_CLASSES_CONFIG,
                        ProducerConfig.PARTITIONER_CLASS_CONFIG,
                        ProducerConfig.TRANSACTIONAL_ID_CONFIG));
        relay.computeIfPresent(ProducerConfig.CLIENT_ID_CONFIG, (name, id) -> id + "-outbox");
        relay.putAll(Map.of(
                ProducerConfig.ACKS_CONFIG,
                "all",
                ProducerConfig.MAX_IN_FLIGHT_REQUESTS_PER_CONNECTION,
                1,
                ProducerConfig.MAX_BLOCK_MS_CONFIG,
                LONGEST_BLOCK_MS,
                ProducerConfig.LINGER_MS_CONFIG,
                0,
                // For this long it goes on asking for a topic that is missing, and logs each answer.
                ProducerConfig.METADATA_MAX_IDLE_CONFIG,
                5000));
        return relay;
    }

    /** Returns the given name if a relay with the usual settings would serve, and otherwise one for these settings. */
    public String relayName(String name, ProducerSettings usual) {
        String difference = differenceForRelay(usual);
        return difference.isEmpty() ? name : name + "#" + UUID.nameUUIDFromBytes(difference.getBytes(UTF_8));
    }
}
