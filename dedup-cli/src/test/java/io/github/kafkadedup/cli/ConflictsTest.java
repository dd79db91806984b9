package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.test.DatabaseKind;
import java.util.Map;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

@ParameterizedClass
@EnumSource(names = {"POSTGRESQL", "MARIADB"})
class ConflictsTest {
    @AutoClose
    private final Backoffice office;

    ConflictsTest(DatabaseKind kind) {
        office = new Backoffice(kind);
    }

    private void order(int id, int cents, String sentAt) {
        office.send(
                "customer",
                "m-" + id,
                "{\"shop\":\"acme\",\"orderId\":%s,\"cents\":%s,\"meta\":{\"sentAt\":\"%s\"}}"
                        .formatted(id, cents, sentAt));
    }

    private void loseRecordsBefore(long offset) throws Exception {
        office.topics
                .admin()
                .deleteRecords(Map.of(new TopicPartition(office.scope, 0), RecordsToDelete.beforeOffset(offset)))
                .all()
                .get();
    }

    @Test
    void aConflictShowsBothRecordsWhatDiffersAndWhatEachChoiceWouldDo() {
        order(1, 500, "noon");
        order(1, 700, "night");

        assertThat(office.dedup("show", "1").out())
                .contains("\"cents\":500", "\"cents\":700", "ignore = {\"cents\", \"meta.sentAt\"}")
                .containsPattern("cents +500 +700\\Rmeta.sentAt +\"noon\" +\"night\"")
                .containsPattern("dedup replay 1\\R.*has already been done for acme \\| 1, .* a second time")
                .containsPattern("dedup resolve 1 --as discarded\\R.*never runs");
    }

    @Test
    void conflictsAreGroupedByWhatDiffersAndThoseThatANewIgnoreCuresCloseByThemselves() throws Exception {
        for (int id = 1; id <= 4; id++) {
            order(id, 500, "noon");
            order(id, id == 4 ? 700 : 500, "night");
        }
        assertThat(office.dedup("cases", "--groups").out())
                .containsPattern("3 +CONFLICT .* meta.sentAt +ignore = \"meta.sentAt\"")
                .containsPattern("1 +CONFLICT .* cents, meta.sentAt ");
        assertThat(office.dedup("cases", "--differences", "meta.sentAt", "--json")
                        .json())
                .hasSize(3);

        // The first records are gone by then, and one case is as version 1 left it.
        loseRecordsBefore(4);
        office.stop();
        office.db
                .jdbc()
                .update("UPDATE dedup_case SET conflict = NULL, differences = NULL, compared_with = NULL WHERE id = 3");
        office.start("meta.sentAt");
        office.drain();

        eventually(() -> assertThat(
                        office.dedup("cases", "--groups", "--json").json().findValuesAsString("differences"))
                .containsExactly("cents"));
        assertThat(office.open()).containsExactly(Reason.CONFLICT);
        assertThat(office.dedup("cases", "--closed").out()).contains("It is a duplicate, now that");
        assertThat(office.charged).hasSize(4);
    }

    @Test
    void aConflictWhoseFirstRecordIsGoneSaysSoAndStaysOpen() throws Exception {
        order(1, 500, "noon");
        loseRecordsBefore(1);
        order(1, 500, "night");
        order(2, 500, "noon");
        order(2, 500, "night");

        office.stop();
        office.start("meta.sentAt");
        office.drain();

        eventually(
                () -> assertThat(office.operator.get(2).orElseThrow().isOpen()).isFalse());
        assertThat(office.dedup("show", "1").out())
                .contains("The first record is gone", "dedup replay 1")
                .doesNotContain("ignore =");
    }
}
