package io.github.kafkadedup.core.internal.rules;

import static io.github.kafkadedup.core.State.DISCARDED;
import static io.github.kafkadedup.core.State.FAILED;
import static io.github.kafkadedup.core.State.PROCESSING;
import static io.github.kafkadedup.core.State.SUCCEEDED;
import static io.github.kafkadedup.core.State.UNKNOWN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.State;
import java.util.List;
import java.util.stream.Stream;
import org.assertj.core.api.Assertions;
import org.junit.jupiter.api.Test;

class InboxTransitionTest {
    /** Every change that an inbox row can undergo. A new one needs a reason, and a line in docs/architecture.md. */
    @Test
    void aRowChangesOnlyInTheseWays() {
        assertThat(ends(null)).containsExactlyInAnyOrder(PROCESSING, SUCCEEDED, FAILED, UNKNOWN, DISCARDED);
        assertThat(ends(PROCESSING)).containsExactlyInAnyOrder(SUCCEEDED, FAILED, UNKNOWN);
        assertThat(ends(FAILED)).containsExactlyInAnyOrder(PROCESSING, SUCCEEDED, FAILED, UNKNOWN, DISCARDED);
        assertThat(ends(UNKNOWN)).containsExactlyInAnyOrder(SUCCEEDED, FAILED, UNKNOWN, DISCARDED);
        assertThat(ends(DISCARDED)).isEmpty();
    }

    @Test
    void nothingTakesASuccessBack() {
        assertThat(startingFrom(SUCCEEDED)).isEmpty();
    }

    @Test
    void aDoubtIsNeverClaimedAndFailsOnlyByAVerdict() {
        assertThat(startingFrom(UNKNOWN))
                .doesNotContain(InboxTransition.CLAIM, InboxTransition.CLAIM_AS_SUCCEEDED)
                .filteredOn(transition -> transition.from(UNKNOWN) == FAILED)
                .containsExactly(InboxTransition.DID_NOT_HAPPEN, InboxTransition.STEP_SETTLED);
        assertThatThrownBy(() -> InboxTransition.CLAIM.from(UNKNOWN)).hasMessage("CLAIM cannot start from UNKNOWN");
    }

    private static List<State> ends(State start) {
        return startingFrom(start).stream()
                .map(each -> each.from(start))
                .distinct()
                .toList();
    }

    private static List<InboxTransition> startingFrom(State start) {
        return Stream.of(InboxTransition.values())
                .filter(each -> Assertions.catchThrowable(() -> each.from(start)) == null)
                .toList();
    }
}
