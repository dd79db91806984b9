package io.github.kafkadedup.core.internal.local;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.internal.rules.Witness;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class WitnessesTest {
    private long millis;
    private final Witnesses witnesses = new Witnesses("s", () -> 1_000_000 * millis, true);

    private void write(int from, int to) {
        IntStream.range(from, to).forEach(i -> {
            millis++;
            witnesses.noteWritten(Witness.ofKey(new UUID(0, i), Witness.DONE, i));
        });
    }

    private List<Long> kept() {
        return witnesses.all().stream().map(Witness::millis).toList();
    }

    @Test
    void thoseInFrontOfAPauseStayUntilACheckHasFoundThemBesideLaterOnes() {
        write(0, 100);
        millis += 1000;
        write(100, 200);

        assertThat(kept()).containsExactly(97L, 98L, 99L, 197L, 198L, 199L);
        witnesses.noteChecked(witnesses.all(), each -> true);
        assertThat(kept()).containsExactly(197L, 198L, 199L);
    }

    @Test
    void aWriteThatIsNotedLateDoesNotCountInTheNextEpoch() {
        write(0, 2);
        witnesses.beginEpoch(10);
        write(9, 11);

        assertThat(kept()).containsExactly(10L);
    }
}
