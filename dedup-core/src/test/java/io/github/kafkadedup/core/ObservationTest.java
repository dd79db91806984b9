package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.test.DatabaseKind;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.slf4j.MDC;

class ObservationTest {
    @Test
    void metersHealthAndTheLoggingContextSayWhatHappens() {
        try (Rig rig = new Rig(DatabaseKind.POSTGRESQL).withShortWaits()) {
            rig.settings.setMaxHeld(1);
            Deduplicator instance = rig.instance();
            MeterRegistry meters = new SimpleMeterRegistry();
            new DedupMetrics(instance).bindTo(meters);
            Records records = new Records(
                    instance, TRANSACTIONAL, false, record -> rig.book(MDC.get("dedup.scope") + MDC.get("dedup.key")));

            Stream.of("A", "A").forEach(records::send);
            records.sendAndPark("B");
            String waiting = Stream.of("C", "D")
                    .map(records::append)
                    .peek(records::deliver)
                    .toList()
                    .get(1);
            records.deliver(waiting);

            assertThat(rig.ledger())
                    .containsExactly("charge" + records.operation("topic/0/0/0").hash());
            assertThat(MDC.get("dedup.key")).isNull();
            assertThat(Stream.of("ran", "duplicate", "parked", "deferred", "failed")
                            .map(outcome -> meters.get("dedup.deliveries")
                                    .tags("scope", "charge", "outcome", outcome)
                                    .functionCounter()
                                    .count()))
                    .containsExactly(1.0, 1.0, 2.0, 2.0, 0.0);
            assertThat(meters.get("dedup.keys")
                            .tag("source", "business_key")
                            .functionCounter()
                            .count())
                    .isEqualTo(4);
            assertThat(meters.get("dedup.delivery").functionTimer().totalTime(TimeUnit.NANOSECONDS))
                    .isPositive();
            assertThat(meters.get("dedup.cases.open")
                            .tag("reason", "HELD")
                            .gauge()
                            .value())
                    .isOne();
            eventually(() -> {
                assertThat(meters.get("dedup.cases.oldest").gauge().value()).isPositive();
                assertThat(meters.get("dedup.deferral.longest").gauge().value()).isPositive();
                assertThat(meters.get("dedup.relay.lag").gauge().value()).isZero();
            });
            assertThat(HealthReport.of(instance).status()).isEqualTo("UP");
            assertThat(HealthReport.of(instance).details().toString()).contains("lock=redis", "openCases=2");
        }
    }
}
