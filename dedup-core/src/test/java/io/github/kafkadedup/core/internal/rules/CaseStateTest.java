package io.github.kafkadedup.core.internal.rules;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.Tries;
import java.time.Duration;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CaseStateTest {
    private static final Duration SECOND = Duration.ofSeconds(1);
    private static final RetryPolicy RETRY = RetryPolicy.of(3, SECOND, Duration.ZERO);
    private static final RetryPolicy PATIENT = RetryPolicy.of(3, SECOND, Duration.ofHours(1));

    @Test
    void aReconcilerThatCannotTellIsAskedTenTimesAndEachWaitDoubles() {
        List<Long> waits = Stream.iterate(
                        CaseState.inDoubt(CaseState.MOST_ASKS, SECOND),
                        CaseState::hasWork,
                        state -> state.afterCannotTell(SECOND))
                .map(state -> state.dueIn().toSeconds())
                .toList();

        assertThat(waits).containsExactly(1L, 1L, 2L, 4L, 8L, 16L, 32L, 64L, 128L, 256L);
    }

    @Test
    void aHeldRecordThatKeepsFailingIsLeftToAPersonAsFailed() {
        CaseState twice = CaseState.held(RETRY).afterFailure(RETRY).afterFailure(RETRY);

        assertThat(twice.hasWork()).isTrue();
        assertThat(twice.afterFailure(RETRY)).isEqualTo(CaseState.forPerson(Reason.FAILED));
    }

    @Test
    void theWorkerLeavesAContestAloneUntilItIsCleared() {
        CaseState contested = CaseState.contestedDoubt();

        assertThat(contested.retried().hasWork()).isFalse();
        assertThat(contested.parkedAs(CaseState.inDoubt(5, SECOND)).hasWork()).isFalse();
        assertThat(contested.cleared(0, 1))
                .isEqualTo(new CaseState(Reason.FAILED, true, false, 0, new Tries(1, 0, null), Duration.ZERO));
    }

    @Test
    void onlyADoubtTakesAVerdict() {
        CaseState failed = CaseState.forPerson(Reason.FAILED);

        assertThatThrownBy(() -> failed.cleared(1, 1)).hasMessageContaining("UNKNOWN");
        assertThatThrownBy(() -> failed.afterCannotTell(SECOND)).hasMessageContaining("UNKNOWN");
    }

    @Test
    void aClosedCaseChangesOnlyByBeingParkedAgain() {
        CaseState closed = CaseState.inDoubt(1, SECOND).closed(false);
        List<UnaryOperator<CaseState>> others = List.of(
                CaseState::retried,
                CaseState::leftToPerson,
                state -> state.lookAgainIn(SECOND),
                state -> state.afterFailure(RETRY),
                state -> state.afterCannotTell(SECOND),
                state -> state.cleared(1, 1),
                state -> state.closed(true));

        assertThat(others)
                .allSatisfy(
                        change -> assertThatThrownBy(() -> change.apply(closed)).hasMessageContaining("closed"));
        assertThat(closed.hasWork()).isFalse();
        assertThat(closed.parkedAs(CaseState.contestedDoubt())).isEqualTo(CaseState.contestedDoubt());
    }

    @Test
    void aFailedCaseIsTriedWithGrowingWaitsUpTo15MinutesAndThenWaitsForAPerson() {
        List<Long> waits = Stream.iterate(
                        CaseState.failed(PATIENT),
                        CaseState::hasWork,
                        state -> whenDue(state).afterFailure(PATIENT))
                .map(state -> state.dueIn().toSeconds())
                .toList();

        assertThat(waits).containsExactly(4L, 8L, 16L, 32L, 64L, 128L, 256L, 512L, 900L, 900L, 780L);
    }

    private static CaseState whenDue(CaseState state) {
        Tries tries = state.tries();
        Tries later = new Tries(tries.left(), tries.failures(), tries.timeLeft().minus(state.dueIn()));
        return new CaseState(state.reason(), true, false, state.asksLeft(), later, null);
    }

    @Test
    void anOutageSpendsNoTry() {
        CaseState held = CaseState.held(PATIENT);

        assertThat(held.afterFailureInOutage(PATIENT)
                        .afterFailureInOutage(PATIENT)
                        .woken())
                .isEqualTo(held.lookAgainIn(Duration.ZERO));
    }

    @Test
    void aPersonsReplayRunsOnceUnlessTheWorkerHadNotGivenUp() {
        CaseState given = CaseState.forPerson(Reason.FAILED);

        assertThat(given.retried().afterFailure(PATIENT)).isEqualTo(given);
        assertThat(given.retried().afterFailureInOutage(PATIENT)).isEqualTo(given);
        assertThat(CaseState.failed(PATIENT).retried().afterFailure(PATIENT).hasWork())
                .isTrue();
        assertThatThrownBy(given::woken).hasMessageContaining("a person's");
    }

    @Test
    void anUnreadableRecordHasNoWorkUntilItIsWoken() {
        CaseState unread = CaseState.failed(PATIENT).untilStartUp(PATIENT);

        assertThat(unread.hasWork()).isFalse();
        assertThat(unread.woken().isPending()).isTrue();
    }
}
