package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.DatabaseKind;
import java.time.Instant;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class RecoverTest {
    private static Backoffice.Run dedup(Backoffice office, String line) {
        return office.dedup((line + " --scope " + office.scope).split(" ", -1));
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL", "MYSQL_PREPARED"})
    void aDeclaredLossIsPreviewedReadAgainAndShown(DatabaseKind kind) {
        try (Backoffice office = new Backoffice(kind)) {
            String since = " --since " + Instant.now().minusSeconds(60);
            office.pay("c1", 1, "refused");
            office.pay("c2", 2, "fine");

            assertThat(dedup(office, "recover --dry-run" + since).out())
                    .contains(
                            "in 1 known partition(s)",
                            "parked for a person",
                            "0 run, 0 are asked about and 1 are parked",
                            "dry run");
            assertThat(dedup(office, "recover" + since).exit()).isOne();
            assertThat(dedup(office, "recover --yes --since 2999-01-01T00:00Z"))
                    .matches(run -> run.exit() == 2 && run.err().contains("in the future"));
            assertThat(office.operator.loss(office.scope)).isEmpty();

            assertThat(dedup(office, "recover --yes --who on-call --why restored" + since)
                            .exit())
                    .isZero();
            eventually(() -> {
                office.drain();
                assertThat(dedup(office, "status").out())
                        .contains("went back in time", "up to 2 record(s)", "have been read again");
            });

            assertThat(dedup(office, "status --json")
                            .json()
                            .at("/0/loss/stretches/0/to")
                            .asInt())
                    .isEqualTo(2);
            assertThat(dedup(office, "history").out())
                    .contains("recover by on-call", "loss by dedup", office.scope + "/0 at 0 to 1");
            assertThat(office.charged).hasSize(1);
        }
    }
}
