package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.core.Effects;
import java.net.ConnectException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.support.converter.RecordMessageConverter;
import org.springframework.kafka.support.converter.StringJacksonJsonMessageConverter;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.util.backoff.FixedBackOff;

/** The listeners that several tests share. */
final class Listeners {
    private Listeners() {}

    abstract static class Scripted {
        @Autowired
        Script script;
    }

    static class Plain extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(@Payload(required = false) String value) throws Exception {
            script.book(value);
        }
    }

    static class Grouped extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class Batch extends Scripted {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(List<String> values) throws Exception {
            for (String value : values) {
                script.book(value);
            }
        }
    }

    static class External extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = ConnectException.class)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    public record Order(String shop, Long orderId, int cents, String sentAt) {}

    static class JsonConverter {
        @Bean
        RecordMessageConverter converter() {
            return new StringJacksonJsonMessageConverter();
        }
    }

    /** Gives up after one retry, and notes what it gave up on. */
    static class OwnHandler {
        final List<String> dropped = new CopyOnWriteArrayList<>();

        @Bean
        CommonErrorHandler errorHandler() {
            return new DefaultErrorHandler(
                    (record, failure) -> dropped.add((String) record.value()), new FixedBackOff(0, 1));
        }
    }

    static class Stepped extends Scripted {
        @KafkaListener(id = "drilled", groupId = "${topic}", topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        public void on(String value) throws Exception {
            script.call(value);
        }
    }

    static Class<?> with(Effects effects) {
        return switch (effects) {
            case TRANSACTIONAL -> Plain.class;
            case EXTERNAL -> External.class;
            case STEPS -> Stepped.class;
        };
    }
}
