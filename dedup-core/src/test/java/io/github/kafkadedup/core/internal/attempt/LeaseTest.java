package io.github.kafkadedup.core.internal.attempt;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.TestClock;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class LeaseTest {
    private final TestClock clock = new TestClock();
    private final Lease lease = new Lease(Duration.ofSeconds(10), clock);

    @AfterEach
    void clearInterrupt() {
        Thread.interrupted();
    }

    @Test
    void itsOwnerGivesItUpATenthBeforeOthersMayTakeIt() {
        clock.advanceMillis(8999);
        assertThat(lease.stands()).isTrue();
        clock.advanceMillis(1);
        assertThat(lease.stands()).isFalse();
    }

    @Test
    void aSignOfLifeCountsFromWhenItWasSent() {
        clock.advanceMillis(2000);
        Moment sent = clock.now();
        clock.advanceMillis(5000);

        lease.extendFrom(sent);

        clock.advanceMillis(3999);
        assertThat(lease.stands()).isTrue();
        clock.advanceMillis(1);
        assertThat(lease.stands()).isFalse();
    }

    @Test
    void aSignOfLifeThatIsAnsweredTooLateRevivesNothing() {
        clock.advanceMillis(8000);
        Moment sent = clock.now();
        clock.advanceMillis(1000);

        lease.extendFrom(sent);

        assertThat(lease.stands()).isFalse();
    }

    @Test
    void workPastItsLeaseIsInterruptedAndTheInterruptGoesNoFurther() {
        lease.beginWork();
        assertThat(lease.interruptIfExpired()).isFalse();
        clock.advanceMillis(9000);

        assertThat(lease.interruptIfExpired()).isTrue();
        assertThat(lease.interruptIfExpired()).as("news a second time").isFalse();

        assertThat(Thread.currentThread().isInterrupted()).isTrue();
        assertThat(lease.endWork()).as("told to stop").isTrue();
        assertThat(Thread.currentThread().isInterrupted()).isFalse();
    }

    @Test
    void workThatHasEndedInTimeKeepsItsAnswer() {
        lease.beginWork();
        assertThat(lease.endWork()).isFalse();
        clock.advanceMillis(60_000);

        assertThat(lease.answerWork()).isTrue();
        assertThat(lease.interruptIfExpired()).isFalse();
    }

    @Test
    void stoppingIsTimedFromWhenOthersCouldSeeTheEnd() {
        lease.beginWork();
        clock.advanceMillis(12_000);
        assertThat(lease.answerWork()).isFalse();
        lease.endWork();

        assertThat(lease.stoppedWithin(Duration.ofMillis(2001))).isTrue();
        assertThat(lease.stoppedWithin(Duration.ofSeconds(2))).isFalse();
    }

    @Test
    void workOfManyStepsDoesNotHang() {
        Duration longest = Duration.ofSeconds(5);
        lease.beginWork();
        clock.advanceMillis(4000);
        lease.noteProgress();
        clock.advanceMillis(4000);
        assertThat(lease.hangsFor(longest)).isFalse();

        clock.advanceMillis(1001);
        assertThat(lease.hangsFor(longest)).isTrue();
        lease.noteGivenUp(false);
        assertThat(lease.hangsFor(longest)).as("given up twice").isFalse();
    }
}
