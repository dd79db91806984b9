package io.github.kafkadedup.core.internal.local;

import static io.github.kafkadedup.core.internal.local.OutageTracker.Failure.DOUBT;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.threads.TestClock;
import java.time.Duration;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class OutagesTest {
    private final Outages outages =
            new Outages("s", RetryPolicy.of(5, Duration.ofSeconds(1), Duration.ZERO), new TestClock());

    private void fail(String tenant, int keys) {
        IntStream.range(0, keys).forEach(key -> outages.failed(tenant, new UUID(0, key), DOUBT, null));
    }

    @Test
    void aTenantsOutageIsItsOwnAndOnlyItsOwnSuccessEndsIt() {
        fail("acme", 100);
        assertThat(Stream.of("acme", "globex", null)
                        .map(tenant -> outages.of(tenant).isOn()))
                .containsExactly(true, false, false);

        outages.succeeded("globex");
        assertThat(outages.of("acme").isOn()).isTrue();

        outages.succeeded("acme");
        assertThat(outages.of("acme").isOn()).isFalse();
        assertThat(outages.ends()).isOne();
    }

    @Test
    void whenTenantAfterTenantFailsAllHaveOneUntilAnySucceeds() {
        IntStream.range(0, 24).forEach(i -> fail("t" + i, 1));
        assertThat(outages.of("globex").isOn()).isFalse();

        fail("t24", 1);
        assertThat(outages.of("globex").isOn()).isTrue();

        outages.succeeded("t3");
        assertThat(outages.of("globex").isOn()).isFalse();
    }
}
