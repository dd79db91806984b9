package io.github.kafkadedup.kafka.internal.spring.setup;

import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.sending.ProducerSettings;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.core.ProducerFactory;

/**
 * Shows the library the settings of a producer that is being made. A factory's copy inherits the factory's
 * post-processors, but may have other serializers or another cluster. Public only for Kafka to create it.
 */
public final class ProducerWatcher implements ProducerInterceptor<Object, Object> {
    private static final ThreadLocal<@Nullable Map<String, ?>> LAST = new ThreadLocal<>();

    /** Called by the Kafka client. */
    public ProducerWatcher() {}

    static void install(ProducerFactory<?, ?> factory) {
        if (!isIn(factory)) {
            // As a class, since Kafka would look for a name with the loader of whichever thread sends first.
            Object own = factory.getConfigurationProperties().get(ProducerConfig.INTERCEPTOR_CLASSES_CONFIG);
            List<?> others = own instanceof List<?> given ? given : interceptors(factory.getConfigurationProperties());
            factory.updateConfigs(Map.of(
                    ProducerConfig.INTERCEPTOR_CLASSES_CONFIG,
                    Stream.concat(others.stream(), Stream.of(ProducerWatcher.class))
                            .toList()));
        }
    }

    static boolean isIn(ProducerFactory<?, ?> factory) {
        return interceptors(factory.getConfigurationProperties()).contains(ProducerWatcher.class.getName());
    }

    private static List<String> interceptors(Map<String, Object> settings) {
        return ClientSettings.names(settings, ProducerConfig.INTERCEPTOR_CLASSES_CONFIG);
    }

    /** Returns the settings of the producer that this thread has just made, less this watcher, if that had one. */
    static @Nullable ProducerSettings take() {
        Map<String, ?> shown = LAST.get();
        LAST.remove();
        if (shown == null) {
            return null;
        }
        Map<String, Object> settings = ClientSettings.flatten(shown);
        // The values are resolved already, and one that holds a "${" must not be resolved again.
        settings.keySet().removeIf(name -> name.startsWith("config.providers"));
        settings.put(
                ProducerConfig.INTERCEPTOR_CLASSES_CONFIG,
                interceptors(settings).stream()
                        .filter(name -> !name.equals(ProducerWatcher.class.getName()))
                        .toList());
        return new ProducerSettings(settings);
    }

    @Override
    public void configure(Map<String, ?> configs) {
        LAST.set(configs);
    }

    @Override
    public ProducerRecord<Object, Object> onSend(ProducerRecord<Object, Object> record) {
        return record;
    }

    @Override
    public void onAcknowledgement(RecordMetadata metadata, Exception exception) {}

    @Override
    public void close() {}
}
