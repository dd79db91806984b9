package io.github.kafkadedup.core.internal.rules;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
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
            Operation.ofRecord(KEY, new Fingerprint(1, 1), new Position("t", 0, 1, 0), null, null, () -> Original.NONE);

    @Provide
    Arbitrary<InboxRow> rows() {
        return Combinators.combine(
                        Arbitraries.of(State.class),
                        Arbitraries.of(1, 2),
                        Arbitraries.of(new Fingerprint(1, 1), new Fingerprint(2, 1), new Fingerprint(2, 3)),
                        Arbitraries.of(new Position("t", 0, 1, 0), new Position("t", 0, 2, 0)),
                        Arbitraries.of(true, false))
                .as((state, attempt, fingerprint, position, alive) -> new InboxRow(
                        KEY.hash(),
                        state,
                        attempt,
                        fingerprint,
                        position,
                        null,
                        alive,
                        false,
                        Duration.ZERO,
                        false,
                        false,
                        0))
                .injectNull(0.1);
    }

    @Property(seed = "1")
    void workRunsExactlyWhenNoAttemptCanHaveHadAnEffectAndNothingIsInFront(
            @ForAll("rows") InboxRow row, @ForAll boolean hasCase, @ForAll DeliveryRules.Queue queue) {
        boolean untouched = row == null || row.state() == State.FAILED;

        assertThat(DeliveryRules.decide(DELIVERY, row, DeliveryRules.likeness(DELIVERY, row), hasCase, queue)
                        == DeliveryRules.Handling.RUN)
                .isEqualTo(untouched && !hasCase && queue == DeliveryRules.Queue.EMPTY);
    }

    @Property(seed = "2")
    void aRecordWithoutACaseIsSkippedOnlyForARowThatAccountsForItsContent(
            @ForAll("rows") InboxRow row, @ForAll DeliveryRules.Queue queue) {
        DeliveryRules.Handling step =
                DeliveryRules.decide(DELIVERY, row, DeliveryRules.likeness(DELIVERY, row), false, queue);
        boolean otherContent = row != null && row.fingerprint().digest() == 2;
        boolean accounted = row != null
                && !otherContent
                && EnumSet.of(State.SUCCEEDED, State.DISCARDED, State.UNKNOWN).contains(row.state());

        assertThat(step.name().startsWith("SKIP")).isEqualTo(accounted);
        assertThat(step == DeliveryRules.Handling.COMPARE).isEqualTo(otherContent && row.state() != State.FAILED);
        assertThat(DeliveryRules.decide(DELIVERY, row, DeliveryRules.Likeness.OTHER, false, queue))
                .isEqualTo(DeliveryRules.Handling.PARK_CONFLICT);
    }

    @Property(seed = "3")
    void aLiveOwnerIsNeverTakenOver(
            @ForAll("rows") InboxRow row, @ForAll boolean hasCase, @ForAll DeliveryRules.Queue queue) {
        boolean takenOver = DeliveryRules.decide(DELIVERY, row, DeliveryRules.likeness(DELIVERY, row), hasCase, queue)
                == DeliveryRules.Handling.PARK_UNKNOWN;

        assertThat(!takenOver || (row.state() == State.PROCESSING && !row.alive()))
                .isTrue();
    }

    @Property(seed = "4")
    void anOwnerWhoseAttemptWasEndedWithoutCreditAlwaysCallsForAPerson(@ForAll("rows") InboxRow row) {
        boolean ended =
                row == null || row.attempt() != 1 || row.state() == State.FAILED || row.state() == State.DISCARDED;

        assertThat(DeliveryRules.doubt(1, row) == DeliveryRules.Doubt.CONTEST).isEqualTo(ended);
    }
}
