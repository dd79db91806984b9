package io.github.kafkadedup.core.internal.rules;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.spi.RetryPolicy;
import java.time.Duration;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CaseStateTest {
    private static final Duration SECOND = Duration.ofSeconds(1);
    private static final RetryPolicy RETRY = new RetryPolicy(3, SECOND);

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
        assertThat(contested.cleared(0, 1)).isEqualTo(new CaseState(Reason.FAILED, true, false, 0, 1, Duration.ZERO));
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
}
