package io.github.kafkadedup.core.internal.local;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.internal.local.OutageTracker.Failure;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.threads.TestClock;
import java.time.Duration;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class OutageTrackerTest {
    private final TestClock clock = new TestClock();
    private final OutageTracker outage =
            new OutageTracker("s", 3, Duration.ofSeconds(1), Duration.ofSeconds(15), clock);

    private void fail(int keys, Failure how) {
        IntStream.range(0, keys).forEach(key -> outage.failed(new UUID(0, key), how, () -> ""));
    }

    @Test
    void itTakesThreeKeysWithNoSuccessBetween() {
        IntStream.range(0, 10).forEach(again -> fail(2, Failure.DOUBT));
        assertThat(outage.isOn()).isFalse();
        outage.succeeded();
        outage.failed(UUID.randomUUID(), Failure.DOUBT, () -> "");
        assertThat(outage.isOn()).isFalse();

        fail(2, Failure.DOUBT);

        assertThat(outage.isOn()).isTrue();
    }

    @Test
    void casesThatFailAgainStartNone() {
        fail(10, Failure.REPEATED);
        fail(10, Failure.NO_VERDICT);

        assertThat(outage.isOn()).isFalse();
    }

    @Test
    void afterDoubtsOneProbeRunsEveryFourSteps() {
        fail(3, Failure.DOUBT);
        clock.advanceMillis(3999);
        assertThat(outage.untilProbe()).hasMillis(1);
        assertThat(outage.takeTurnOfLiveRecord()).isFalse();

        clock.advanceMillis(1);

        assertThat(outage.takeTurnOfLiveRecord()).isTrue();
        assertThat(outage.takeTurnOfLiveRecord()).isFalse();
        assertThat(outage.untilProbe()).hasSeconds(4);
    }

    @Test
    void aLiveRecordThatWaitsGoesAheadOfCasesButNotOfAsks() {
        fail(3, Failure.DOUBT);
        assertThat(outage.takeTurnOfLiveRecord()).isFalse();
        clock.advanceMillis(4000);

        assertThat(outage.takeTurnOfCase(false)).isFalse();
        assertThat(outage.takeTurnOfCase(true)).isTrue();
        assertThat(outage.takeTurnOfCase(true)).isFalse();

        clock.advanceMillis(2000);
        assertThat(outage.takeTurnOfCase(false))
                .as("once the record has stayed away")
                .isTrue();
    }

    @Test
    void recordsWaitAtFirstAndAreThenParked() {
        fail(3, Failure.CERTAIN);
        clock.advanceMillis(14_999);
        assertThat(outage.phase()).isEqualTo(Outage.Phase.WAITING);
        clock.advanceMillis(1);
        assertThat(outage.phase()).isEqualTo(Outage.Phase.PARKING);

        outage.succeeded();

        assertThat(outage.phase()).isEqualTo(Outage.Phase.NONE);
        assertThat(outage.ends()).isOne();
    }

    @Test
    void itEndsAfterTwoQuietMinutes() {
        fail(3, Failure.DOUBT);
        clock.advanceMillis(120_000);
        assertThat(outage.isOn()).isTrue();
        clock.advanceMillis(1);
        assertThat(outage.isOn()).isFalse();
    }

    @Test
    void afterADayCasesSpendTheirTriesAgain() {
        fail(3, Failure.CERTAIN);
        for (int minute = 0; minute < 24 * 60; minute++) {
            assertThat(outage.sparesTries()).isTrue();
            clock.advanceMillis(60_000);
            fail(1, Failure.REPEATED);
        }

        assertThat(outage.isOn()).isTrue();
        assertThat(outage.sparesTries()).isFalse();
    }
}
