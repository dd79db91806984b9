package io.github.kafkadedup.kafka;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.beans.BeanUtils;
import org.springframework.util.Assert;

/** A consumer's settings, and those of the library's own clients, which reach the same cluster in the same way. */
record ClientSettings(Map<String, Object> consumer) {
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
            interceptor.configure(consumer);
            made.add(interceptor);
        }
        return made;
    }

    /** Makes the deserializer that a consumer would make from these settings. */
    Deserializer<?> deserializer(boolean forKeys) {
        String name =
                forKeys ? ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG : ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG;
        Object type = ConfigDef.parseType(name, consumer.get(name), ConfigDef.Type.CLASS);
        Assert.state(type != null, name + " is not set, so parked records could not be replayed");
        Deserializer<?> deserializer = (Deserializer<?>) BeanUtils.instantiateClass((Class<?>) type);
        deserializer.configure(consumer, forKeys);
        return deserializer;
    }
}
