package io.github.kafkadedup.core;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Rules.Step;
import io.github.kafkadedup.core.key.Fingerprint;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.PropertyDefaults;
import net.jqwik.api.Provide;

@PropertyDefaults(tries = 2000)
class RulesTest {
    private static final Key KEY = Key.of("s", KeySource.MESSAGE_ID, List.of("m"));
    private static final Operation DELIVERY =
            Operation.ofRecord(KEY, new Fingerprint(1, 1), "here", null, null, () -> Original.NONE);

    @Provide
    Arbitrary<Row> rows() {
        return Combinators.combine(
                        Arbitraries.of(State.class),
                        Arbitraries.of(1, 2),
                        Arbitraries.of(new Fingerprint(1, 1), new Fingerprint(2, 1), new Fingerprint(2, 3)),
                        Arbitraries.of("here", "elsewhere"),
                        Arbitraries.of(true, false))
                .as((state, attempt, fingerprint, position, alive) ->
                        new Row(KEY.hash(), state, attempt, fingerprint, position, null, alive, false, Duration.ZERO))
                .injectNull(0.1);
    }

    @Property(seed = "1")
    void workRunsExactlyWhenNoAttemptCanHaveHadAnEffectAndNothingIsInFront(
            @ForAll("rows") Row row, @ForAll boolean hasCase, @ForAll Rules.Queue queue) {
        boolean untouched = row == null || row.state() == State.FAILED;

        assertThat(Rules.decide(DELIVERY, row, Rules.likeness(DELIVERY, row), hasCase, queue) == Step.RUN)
                .isEqualTo(untouched && !hasCase && queue == Rules.Queue.EMPTY);
    }

    @Property(seed = "2")
    void aRecordWithoutACaseIsSkippedOnlyForARowThatAccountsForItsContent(
            @ForAll("rows") Row row, @ForAll Rules.Queue queue) {
        Step step = Rules.decide(DELIVERY, row, Rules.likeness(DELIVERY, row), false, queue);
        boolean otherContent = row != null && row.fingerprint().digest() == 2;
        boolean accounted = row != null
                && !otherContent
                && EnumSet.of(State.SUCCEEDED, State.DISCARDED, State.UNKNOWN).contains(row.state());

        assertThat(step.name().startsWith("SKIP")).isEqualTo(accounted);
        assertThat(step == Step.COMPARE).isEqualTo(otherContent && row.state() != State.FAILED);
        assertThat(Rules.decide(DELIVERY, row, Rules.Likeness.OTHER, false, queue))
                .isEqualTo(Step.PARK_CONFLICT);
    }

    @Property(seed = "3")
    void aLiveOwnerIsNeverTakenOver(@ForAll("rows") Row row, @ForAll boolean hasCase, @ForAll Rules.Queue queue) {
        boolean takenOver =
                Rules.decide(DELIVERY, row, Rules.likeness(DELIVERY, row), hasCase, queue) == Step.PARK_UNKNOWN;

        assertThat(!takenOver || (row.state() == State.PROCESSING && !row.alive()))
                .isTrue();
    }

    @Property(seed = "4")
    void anOwnerWhoseAttemptWasEndedWithoutCreditAlwaysCallsForAPerson(@ForAll("rows") Row row) {
        boolean ended =
                row == null || row.attempt() != 1 || row.state() == State.FAILED || row.state() == State.DISCARDED;

        assertThat(Rules.doubt(1, row) == Rules.Doubt.CONTEST).isEqualTo(ended);
    }
}
