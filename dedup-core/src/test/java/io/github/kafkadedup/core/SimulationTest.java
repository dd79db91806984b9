package io.github.kafkadedup.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.sql.SQLException;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Set {@code -Ddedup.simulation.schedules=N} for more schedules, and {@code -Ddedup.simulation.seed=S} to run the one
 * that a failure names.
 */
class SimulationTest {
    @Test
    @Timeout(value = 1, unit = TimeUnit.HOURS)
    void noScheduleRepeatsLosesReordersOrLeavesAnythingUnsettled() throws Exception {
        Long only = Long.getLong("dedup.simulation.seed");
        long first = only != null ? only : 0;
        int schedules = Integer.getInteger("dedup.simulation.schedules", only != null ? 1 : 600);

        Rig.race(2, shard -> () -> {
            try (Simulation simulation = new Simulation(Simulation.Sabotage.NONE)) {
                for (long seed = first + shard; seed < first + schedules; seed += 2) {
                    simulation.run(seed);
                }
            }
            return null;
        });
    }

    @Test
    void theSchedulesReachRetriesOutagesAndEachEndOfAStep() throws Exception {
        Set<String> seen = new HashSet<>();
        try (Simulation simulation = new Simulation(Simulation.Sabotage.NONE)) {
            for (long seed = 0; seed < 300; seed++) {
                simulation.run(seed);
                seen.addAll(simulation.events());
            }
        }
        assertThat(seen)
                .contains(
                        "parked as HELD",
                        "parked as FAILED",
                        "failed",
                        "cannot tell",
                        "an outage has ended",
                        "a restore leaves the offsets ahead",
                        "a restore is declared by hand",
                        "a send has arrived twice",
                        "a step: reconciler happened",
                        "a step: reconciler did not happen",
                        "a step: operator succeeded",
                        "a step: operator did not happen");
    }

    @Test
    void aSeedAlwaysGivesTheSameSteps() throws Exception {
        try (Simulation one = new Simulation(Simulation.Sabotage.NONE);
                Simulation other = new Simulation(Simulation.Sabotage.NONE)) {
            other.run(99);
            for (long seed = 0; seed < 10; seed++) {
                assertThat(one.run(seed)).hasSizeGreaterThan(20).isEqualTo(other.run(seed));
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "NO_FENCE,duplicate",
        "NO_STAMPS,[every effect",
        "NO_START_OF_STEPS,[the charges]",
        "NO_ORDER_OF_SENDS,[the order of the sends]"
    })
    void withoutAGuardSomeScheduleFailsAndNamesItsSeed(Simulation.Sabotage sabotage, String harm) throws SQLException {
        try (Simulation sabotaged = new Simulation(sabotage)) {
            assertThat(LongStream.range(0, 2000)
                            .mapToObj(seed -> catchThrowable(() -> sabotaged.run(seed)))
                            .filter(failure -> failure != null
                                    && failure.getCause().getMessage().contains(harm))
                            .findFirst()
                            .orElseThrow())
                    .isInstanceOf(AssertionError.class)
                    .hasMessageContaining("-Ddedup.simulation.seed=");
        }
    }
}
