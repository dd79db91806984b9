package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;

/**
 * Turns an {@code Error} of the application's deserializer, such as a stack overflow on deeply nested input, into an
 * exception. Kafka names the record only for an exception, and an error would stop the container at each start. Public
 * only for Kafka to create it.
 */
public final class CatchingDeserializer implements Deserializer<Object> {
    private static final String DELEGATES = "dedup.deserializers";

    private @Nullable Deserializer<?> delegate;

    /** The application's classes. They are looked up late, since it may change its factory after start-up. */
    private record Delegates(Supplier<@Nullable Object> ofKeys, Supplier<@Nullable Object> ofValues) {}

    /** Called by the Kafka client. */
    public CatchingDeserializer() {}

    /** Puts it into a container's overrides of its factory's settings. */
    static void install(Properties overrides, Supplier<Map<String, Object>> factory) {
        overrides.put(
                DELEGATES,
                new Delegates(
                        wrap(
                                overrides,
                                factory,
                                ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG,
                                ErrorHandlingDeserializer.KEY_DESERIALIZER_CLASS),
                        wrap(
                                overrides,
                                factory,
                                ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG,
                                ErrorHandlingDeserializer.VALUE_DESERIALIZER_CLASS)));
    }

    private static Supplier<@Nullable Object> wrap(
            Properties overrides, Supplier<Map<String, Object>> factory, String outer, String inner) {
        Function<String, String> className = setting -> {
            Object type = overrides.getOrDefault(setting, factory.get().get(setting));
            return type instanceof Class<?> given
                    ? given.getName()
                    : Objects.toString(type, "").strip();
        };
        // The container must still see an ErrorHandlingDeserializer, so this goes inside that.
        String setting = className.apply(outer).equals(ErrorHandlingDeserializer.class.getName()) ? inner : outer;
        Object overridden = overrides.get(setting);
        if (!className.apply(setting).matches("|org\\.apache\\.kafka\\.common\\.serialization\\..*")) {
            overrides.put(setting, CatchingDeserializer.class.getName());
        }
        return () -> overridden != null ? overridden : factory.get().get(setting);
    }

    @Override
    public void configure(Map<String, ?> configs, boolean isKey) {
        Delegates delegates = (Delegates) requireNonNull(configs.get(DELEGATES));
        Object named = (isKey ? delegates.ofKeys() : delegates.ofValues()).get();
        Class<?> type = (Class<?>) ConfigDef.parseType("deserializer", named, ConfigDef.Type.CLASS);
        delegate = (Deserializer<?>) BeanUtils.instantiateClass(type);
        delegate.configure(configs, isKey);
    }

    @Override
    public @Nullable Object deserialize(String topic, byte[] data) {
        return catching(own -> own.deserialize(topic, data));
    }

    @Override
    public @Nullable Object deserialize(String topic, Headers headers, byte[] data) {
        return catching(own -> own.deserialize(topic, headers, data));
    }

    @Override
    public @Nullable Object deserialize(String topic, Headers headers, ByteBuffer data) {
        return catching(own -> own.deserialize(topic, headers, data));
    }

    private @Nullable Object catching(Function<Deserializer<?>, @Nullable Object> reading) {
        try {
            return reading.apply(requireNonNull(delegate));
        } catch (Error e) {
            throw new SerializationException("The deserializer failed", e);
        }
    }

    @Override
    public void close() {
        if (delegate != null) {
            delegate.close();
        }
    }
}
