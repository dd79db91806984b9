package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.support.Acknowledgment;

class AcksTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    abstract static class ByHand extends Scripted {
        void handle(String value, Acknowledgment ack) throws Exception {
            boolean nack = value.equals("nack") && script.count(value) == 0;
            if (nack) {
                ack.nack(Duration.ofMillis(10));
            } else {
                ack.acknowledge();
            }
            script.book(value);
        }
    }

    static class Single extends ByHand {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value, Acknowledgment ack) throws Exception {
            handle(value, ack);
        }
    }

    static class InGroups extends ByHand {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true)
        public void on(String value, Acknowledgment ack) throws Exception {
            handle(value, ack);
        }
    }

    static class InBatches extends Scripted {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(List<String> values, Acknowledgment ack) throws Exception {
            int nack = script.count("nack") == 0 ? values.indexOf("nack") : -1;
            if (nack >= 0) {
                ack.nack(nack, Duration.ofMillis(10));
            } else {
                ack.acknowledge();
            }
            for (String value : values) {
                script.book(value);
            }
        }
    }

    static Stream<Arguments> shapes() {
        return Stream.of(Single.class, InGroups.class, InBatches.class)
                .flatMap(listener -> Stream.of(arguments(listener, "manual"), arguments(listener, "manual_immediate")));
    }

    @ParameterizedTest
    @MethodSource("shapes")
    void anAckWaitsForTheCommitANackRollsBackAndDuplicatesAreAckedForTheListener(Class<?> listener, String mode) {
        AtomicLong committedAtTheCut = new AtomicLong(-1);
        app.script.on("cut", call -> {
            if (call == 1) {
                committedAtTheCut.set(app.committed());
                app.faults.cutAtNextCommit(false);
            }
        });
        app.with("spring.kafka.listener.ack-mode", mode)
                .with("spring.kafka.listener.poll-timeout", "100ms")
                .send("cut")
                .start(listener);
        assertThat(app.drained()).containsExactly("cut");
        assertThat(committedAtTheCut).hasValue(0);

        assertThat(app.send("cut", "a", "nack", "b", "a").drained()).containsExactly("cut", "a", "nack", "b");

        app.script.fail("parked", 1000);
        app.send("parked").drained();
        app.script.heal();
        assertThat(app.replayed()).endsWith("b", "parked");
    }

    static class Outside extends ByHand {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL)
        public void on(String value, Acknowledgment ack) throws Exception {
            handle(value, ack);
        }
    }

    @Test
    void anExternalListenersNackProvesNothingSoItIsADoubt() {
        app.with("spring.kafka.listener.ack-mode", "manual").send("nack").start(Outside.class);

        assertThat(app.drained()).isEmpty();
        assertThat(app.reasons()).containsExactly(Reason.UNKNOWN);
    }
}
