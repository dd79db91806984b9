package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import brave.Tracing;
import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Verdict;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.tracing.Tracer;
import io.micrometer.tracing.brave.bridge.BraveCurrentTraceContext;
import io.micrometer.tracing.brave.bridge.BravePropagator;
import io.micrometer.tracing.brave.bridge.BraveTracer;
import io.micrometer.tracing.brave.bridge.W3CPropagation;
import io.micrometer.tracing.handler.PropagatingReceiverTracingObservationHandler;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.slf4j.MDC;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;

class ReplayTraceTest {
    private static final String TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";

    static class Traced {
        @Bean
        Tracing tracing() {
            return Tracing.newBuilder().propagationFactory(new W3CPropagation()).build();
        }

        @Bean
        Tracer tracer(Tracing tracing) {
            return new BraveTracer(tracing.tracer(), new BraveCurrentTraceContext(tracing.currentTraceContext()));
        }

        @Bean
        ObservationRegistry observations(Tracing tracing, Tracer tracer) {
            ObservationRegistry registry = ObservationRegistry.create();
            registry.observationConfig()
                    .observationHandler(
                            new PropagatingReceiverTracingObservationHandler<>(tracer, new BravePropagator(tracing)));
            return registry;
        }
    }

    static class Doubtful extends Listeners.Scripted {

        @Autowired
        Tracer tracer;

        private void note(String what) {
            String span = tracer.currentSpan() == null
                    ? "no span"
                    : tracer.currentSpan().context().traceId();
            script.calls.add(
                    what + ": " + span + ", logged as " + MDC.get("traceId") + " in case " + MDC.get("dedup.case"));
        }

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, reconciler = "ask")
        public void on(String value) throws IOException {
            if (Delivery.current().attempt() == 1) {
                throw new IOException("no answer");
            }
            note("replay");
        }

        Verdict ask(String value) {
            note("reconciler");
            return Verdict.didNotHappen();
        }
    }

    @ParameterizedTest
    @CsvSource({"true, 1", "true, 4", "false, 1"})
    void theReconcilerAndTheReplayGoOnWithTheRecordsTrace(boolean observed, int parallelism) {
        try (App app = new App().withShortWaits().with("spring.kafka.listener.observation-enabled", observed)) {
            app.with("dedup.scopes." + app.name + ".parallelism", parallelism)
                    .send(List.of(app.record(
                            "k", "a", "messageId", "a", "traceparent", "00-" + TRACE + "-00f067aa0ba902b7-01")))
                    .start(Doubtful.class, Traced.class);

            String expected = (observed ? TRACE : "no span") + ", logged as " + TRACE + " in case 1";
            eventually(() ->
                    assertThat(app.script.calls).containsExactly("reconciler: " + expected, "replay: " + expected));
        }
    }
}
