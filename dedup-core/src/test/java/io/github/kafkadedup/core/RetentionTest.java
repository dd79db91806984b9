package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.test.DatabaseKind;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.EnumSource;

@EnumSource(DatabaseKind.class)
@StoreContract.ShortWaits
class RetentionTest extends StoreContract {
    @Test
    void onlyWhatIsOldSettledAndWithoutAnOpenCaseIsPurged() {
        rig.settings.setRetention("1h");
        Records records = new Records(rig, EXTERNAL, false);
        records.ordered = false;
        records.listener = record -> {
            if (record.startsWith("unknown") || record.equals("failed")) {
                throw record.equals("failed") ? new ConnectException() : new SocketTimeoutException();
            }
            return null;
        };
        Stream.of("unknown discarded", "done", "failed", "unknown", "conflict:1", "conflict:2")
                .forEach(records::send);
        records.sendAndPark("parked");
        rig.decide(rig.openCases().get(0), Decision.DISCARD);
        eventually(() ->
                assertThat(rig.operator().backlog(Rig.SCOPE).unpublished()).isZero());
        // The pass at start-up must be over. Had it read the rows before they aged, it would delete only the case, and
        // then put the next pass off by a minute.
        eventually(() -> assertThat(rig.db.number("SELECT MIN(purge_due_ms) FROM dedup_scope"))
                .isGreaterThan(System.currentTimeMillis() + 120_000));
        rig.jdbc.update("UPDATE dedup_inbox SET changed_ms = changed_ms - 7200000");
        rig.jdbc.update("UPDATE dedup_case SET closed_ms = closed_ms - 7200000");
        records.send("young");

        rig.jdbc.update("UPDATE dedup_scope SET purge_due_ms = 0");

        eventually(() ->
                assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_case")).isEqualTo(3));
        assertThat(rig.jdbc.queryForList("SELECT key_label FROM dedup_inbox", String.class))
                .containsExactlyInAnyOrder("unknown", "conflict", "parked", "young");
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_case_event WHERE case_id = 1"))
                .isZero();
    }

    @Test
    void aCallWithAFinishedStepThatIsNeverRetriedBecomesACase() {
        rig.settings.setRetention("1h");
        Scope scope = rig.scope(Effects.STEPS);
        assertThatThrownBy(() -> scope.key("a").run(() -> {
                    Step.named("charge").run(key -> {});
                    throw new IOException("behind the step");
                }))
                .hasMessage("behind the step");

        rig.jdbc.update("UPDATE dedup_inbox SET changed_ms = changed_ms - 7200000");

        eventually(() -> {
            rig.jdbc.update("UPDATE dedup_scope SET purge_due_ms = 0");
            assertThat(rig.openCases()).extracting(Case::reason).containsExactly(Reason.FAILED);
        });
    }
}
