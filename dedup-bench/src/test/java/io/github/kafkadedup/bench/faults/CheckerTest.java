package io.github.kafkadedup.bench.faults;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CheckerTest {
    private final Checker.Expected expected = new Checker.Expected();

    @BeforeEach
    void sendFiveMessagesAndOneAgain() {
        Stream.of(0, 1, 2, 0, 3).forEach(id -> expected.saw(id, id % 2 == 0 ? "even" : "odd", true));
        expected.saw(4, "even", false);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "1 0 3 2 4|0 lost, 0 repeated, 0 reordered, 0 unsettled",
                "0 2 3 4|1 lost, 0 repeated, 0 reordered, 0 unsettled",
                "0 1 2 0 3 4|0 lost, 1 repeated, 0 reordered, 0 unsettled",
                "2 0 1 3 4|0 lost, 0 repeated, 1 reordered, 0 unsettled",
                "0 1 2 3|0 lost, 0 repeated, 0 reordered, 1 unsettled"
            })
    void itCountsEachKindOfHarm(String effects, String findings) {
        assertThat(expected.against(
                        Stream.of(effects.split(" ", -1)).map(Integer::valueOf).toList()))
                .hasToString(findings);
    }

    @Test
    void aCaseAccountsForWhatIsHeldBehindItAndForNothingElse() {
        expected.parked(1);

        assertThat(expected.against(List.of(2, 4))).hasToString("1 lost, 0 repeated, 0 reordered, 2 unsettled");
    }

    @Test
    void aLateCopyThatCompactionWouldKeepIsFound() {
        assertThat(expected.staleKeys(List.of(0, 2, 0, 2, 1, 3))).isZero();
        assertThat(expected.staleKeys(List.of(0, 2, 0, 1, 3))).isOne();
    }

    @Test
    void aHooksSendMayBeMissingOnlyWhereACaseSaysSo() {
        expected.doubted(1);
        expected.doubted(2);

        assertThat(expected.againstHooks(List.of(2, 0, 4))).hasToString("1 lost, 0 repeated, 0 reordered, 0 unsettled");
    }
}
