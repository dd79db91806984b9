package io.github.kafkadedup.kafka.internal.spring.setup;

import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.AutoConfigurationImportFilter;
import org.springframework.boot.autoconfigure.AutoConfigurationMetadata;

/** Under Boot 3.5, which configures Kafka by itself, switches off the Boot 4 module that this library brings along. */
final class BootLineFilter implements AutoConfigurationImportFilter {
    @Override
    public boolean[] match(@Nullable String[] configurations, AutoConfigurationMetadata metadata) {
        boolean boot3 =
                getClass().getResource("/org/springframework/boot/autoconfigure/kafka/KafkaAutoConfiguration.class")
                        != null;
        boolean[] wanted = new boolean[configurations.length];
        for (int i = 0; i < wanted.length; i++) {
            String name = configurations[i];
            wanted[i] = !(boot3 && name != null && name.startsWith("org.springframework.boot.kafka."));
        }
        return wanted;
    }
}
