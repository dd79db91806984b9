package io.github.kafkadedup.core.internal.rules;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LossRulesTest {
    private static final Partition ONE = new Partition("orders", 0);
    private static final Partition OTHER = new Partition("orders", 1);
    private static final UUID KEY = new UUID(-1, 7);
    private static final Timeline WHOLE = new Timeline(5, 100, 100, 1000, null, null, true, 9000);
    private static final Timeline LOST = WHOLE.afterLoss(0, null).checked();

    private static boolean hasGoneBack(long epoch, Witness witness, Integer found) {
        return LossRules.hasGoneBack(
                WHOLE,
                List.of(new Stamp(5, epoch, 0, List.of(witness))),
                found == null ? Map.of() : Map.of(KEY, found));
    }

    @ParameterizedTest
    @CsvSource({
        "100, false, 2000, 2, false",
        "100, false, 2000, 3, false",
        "100, false, 2000, 1, true",
        "100, false, 2000, , true",
        "100, false, 999, , false",
        "100, false, 999, 1, false",
        "100, true, 999, , false",
        "100, true, 999, 1, true",
        "99, false, 2000, , false",
        "101, false, 2000, 2, true"
    })
    void aWitnessThatIsBehindShowsALossUnlessAPurgeOrAnEpochExplainsIt(
            long epoch, boolean isCase, long millis, Integer found, boolean lost) {
        assertThat(hasGoneBack(
                        epoch, new Witness(isCase ? Witness.Kind.CASE : Witness.Kind.KEY, KEY, 2, millis), found))
                .isEqualTo(lost);
    }

    @Test
    void aStampKeepsItsTextAndIsFoundAmongOtherMetadata() {
        Stamp stamp = new Stamp(
                -36, 37, 1, List.of(new Witness(Witness.Kind.CASE, KEY, 2, 72), Witness.ofKey(KEY, Witness.DONE, 0)));

        assertThat(stamp).hasToString("dedup1:-10.11.1.-1.7.-2.20.-1.7.zik0zj.0");
        assertThat(Stamp.allIn("x " + stamp + " dedup1:1.2 dedup1:zzzzzzzzzzzzz.1.1 " + stamp))
                .containsExactly(stamp, stamp);
    }

    private static Progress lost(
            Partition partition, long passed, Long committed, Offsets.Extent extent, boolean callsOutside) {
        return Progress.begin(KEY, partition, passed, 100).afterLoss(LOST.epoch(), committed, extent, callsOutside);
    }

    @Test
    void aStretchBeginsAtTheEarliestOfProgressOffsetAndNamedTime() {
        assertThat(lost(ONE, 10, 30L, new Offsets.Extent(0, 50, 50), false).lost())
                .isEqualTo(new Progress.Lost(10, 10, 30, 30, 0));
        assertThat(lost(ONE, 10, 30L, new Offsets.Extent(15, 50, 50), true).lost())
                .isEqualTo(new Progress.Lost(10, 15, 30, 50, 0));
        assertThat(lost(ONE, 10, 30L, new Offsets.Extent(0, 4, 50), false).passed())
                .isEqualTo(4);
        assertThat(lost(ONE, 10, 2L, new Offsets.Extent(0, 50, 50), false).passed())
                .isEqualTo(2);
    }

    @Test
    void theOffsetFromBeforeTheRewindIsNoProgress() {
        Progress rewinding = lost(ONE, 10, 30L, new Offsets.Extent(0, 50, 50), false);

        assertThat(rewinding.at(30).left()).isEqualTo(20);
        assertThat(rewinding.reread(1).stage()).isEqualTo(Progress.Stage.REWINDING);
        assertThat(rewinding.rewound().at(25).left()).isEqualTo(5);
    }

    private static LossRules.Handling live(LossRules rules, Partition partition, long offset) {
        return rules.handling(new Origin.Live(new Position(partition.topic(), partition.number(), offset, 0)));
    }

    @Test
    void newerRecordsWithOutsideEffectsWaitForEveryPartition() {
        Progress rewinding = lost(ONE, 10, 30L, new Offsets.Extent(0, 50, 50), true);
        Progress through =
                lost(OTHER, 0, 5L, new Offsets.Extent(0, 5, 5), true).rewound().reread(9500);
        Function<Progress, LossRules> with = one -> new LossRules(LOST, Map.of(ONE, one, OTHER, through), true);

        assertThat(live(with.apply(rewinding), ONE, 30)).isEqualTo(LossRules.Handling.WAIT);
        assertThat(live(with.apply(rewinding.rewound()), ONE, 49)).isEqualTo(LossRules.Handling.ASK);
        assertThat(live(with.apply(rewinding.rewound()), OTHER, 5)).isEqualTo(LossRules.Handling.WAIT);
        LossRules over = with.apply(rewinding.rewound().reread(9900));
        assertThat(live(over, OTHER, 5)).isEqualTo(LossRules.Handling.AS_USUAL);
        assertThat(Stream.of(9900, 9901)
                        .map(opened -> over.handling(new Origin.Replayed(1, 1, Instant.ofEpochMilli(opened)))))
                .containsExactly(LossRules.Handling.ASK, LossRules.Handling.AS_USUAL);
    }
}
