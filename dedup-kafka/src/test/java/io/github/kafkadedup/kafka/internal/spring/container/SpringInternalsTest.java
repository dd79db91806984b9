package io.github.kafkadedup.kafka.internal.spring.container;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.DefaultAfterRollbackProcessor;
import org.springframework.util.backoff.FixedBackOff;

class SpringInternalsTest {
    @Test
    void aFieldThatHasGoneIsNamed() {
        assertThatThrownBy(() -> SpringInternals.field(DefaultKafkaConsumerFactory.class, "gone"))
                .hasMessageContainingAll("release of Spring Kafka", "DefaultKafkaConsumerFactory has no field gone");
    }

    @Test
    void springsDefaultRecovererIsToldFromATeamsOwn() {
        SpringInternals internals = new SpringInternals();

        assertThat(internals.dropsRecords(new DefaultAfterRollbackProcessor<>()))
                .isTrue();
        assertThat(internals.dropsRecords(new DefaultAfterRollbackProcessor<>(new FixedBackOff(0, 2))))
                .isTrue();
        assertThat(internals.dropsRecords(new DefaultAfterRollbackProcessor<>((record, failure) -> {})))
                .isFalse();
    }
}
