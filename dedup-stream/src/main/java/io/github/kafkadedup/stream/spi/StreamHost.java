package io.github.kafkadedup.stream.spi;

import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;

/** What this module needs of {@code dedup-kafka}, which brings it along. It is not for applications. */
public interface StreamHost {
    List<GuardedFunction> functions();

    /** Called when a Kafka binder has its context. */
    void prepare(ConfigurableApplicationContext binderContext);

    /** Gives a producer factory an outbox. Takes the settings that the binder's producers have unless a binding has its own. */
    void catchSends(DefaultKafkaProducerFactory<?, ?> factory, String binder, Map<String, Object> usual);

    /** A deduplicated {@code Consumer} or {@code Function} bean. */
    interface GuardedFunction {
        String name();

        /** Names the function in whatever the check throws. */
        <T> T checking(Supplier<T> check);

        /** Says that its scope will open, since bindings are made after the settings have been checked for unknown scopes. */
        void announceScope();

        /** Takes a container that has not started, and returns what releases it once it has stopped for good. */
        Runnable guard(AbstractMessageListenerContainer<?, ?> container);
    }
}
