package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

@ParameterizedClass
@EnumSource(names = {"POSTGRESQL", "MARIADB"})
class CorrectionsTest {
    @AutoClose
    private final Backoffice office;

    @TempDir
    Path folder;

    CorrectionsTest(DatabaseKind kind) {
        office = new Backoffice(kind);
    }

    private static String payment(Object orderId, String note) {
        return "{\"note\":\"%s\",\"orderId\":%s,\"shop\":\"acme\"}".formatted(note, orderId);
    }

    private Backoffice.Run correct(int id, byte[] saved) throws IOException {
        Path file = Files.write(folder.resolve("corrected.json"), saved);
        return office.dedup("replay", "" + id, "--value-file", file.toString(), "--who", "on-call", "--why", "a typo");
    }

    private Backoffice.Run correct(int id, String saved) throws IOException {
        return correct(id, saved.getBytes(UTF_8));
    }

    @Test
    void correctedRecordsRunInTheirPlacesAndTheHistorySaysWhoChangedThem() throws IOException {
        office.pay("a", 1, "refused");
        office.pay("a", 2, "second");
        office.pay("a", 3, "third, misspelt");
        Path saved = folder.resolve("saved.json");
        office.dedup("show", "1", "--save-value", saved.toString());

        assertThat(correct(3, payment(3, "third")).exit()).isZero();
        assertThat(office.dedup("cases").out()).containsPattern("WAITS BEHIND(?s).*HELD +acme \\| 2 [^\\n]* 1 ");
        // As Notepad saves it.
        assertThat(correct(1, "\uFEFF" + Files.readString(saved).replace("refused", "mended") + "\r\n")
                        .exit())
                .isZero();

        eventually(() -> assertThat(office.open()).isEmpty());
        office.pay("a", 1, "refused");
        office.pay("a", 1, "mended");
        assertThat(office.charged).containsExactly(payment(1, "mended"), payment(2, "second"), payment(3, "third"));
        assertThat(office.open()).as("after a faulty and a mended copy").isEmpty();
        assertThat(office.dedup("show", "1").out())
                .containsPattern("on-call +corrected +Changed note\\R.*on-call +replay +a typo");
    }

    @Test
    void aCorrectionThatChangesTheKeyOrGivesOneProtectsBothKeys() throws IOException {
        office.pay("a", 1, "refused");
        office.pay("a", 2, "behind");
        office.send("b", "m-8", payment(null, "no id"));

        correct(1, payment(7, "mended"));
        eventually(() -> assertThat(office.open()).containsExactly(Reason.NO_KEY));
        correct(3, payment(null, "still no id"));
        eventually(() -> assertThat(office.dedup("show", "3").out()).contains("The corrected record has no key"));
        correct(3, payment(8, "no id"));
        eventually(() -> assertThat(office.open()).isEmpty());

        office.broken = false;
        office.pay("a", 1, "refused");
        office.pay("a", 7, "mended");
        office.pay("b", 8, "no id");
        assertThat(office.charged).containsExactly(payment(7, "mended"), payment(2, "behind"), payment(8, "no id"));
        assertThat(office.open()).isEmpty();
    }

    @Test
    void itIsRefusedWhereAnEffectMayHaveHappenedOrTheFileIsFaulty() throws IOException {
        office.pay("a", 1, "timeout");
        office.pay("b", 2, "fine");
        office.pay("b", 2, "other content");
        office.pay("c", 3, "refused");

        for (int id : new int[] {1, 2}) {
            assertThat(correct(id, payment(9, "mended")))
                    .matches(run -> run.exit() == 1 && run.out().contains("has happened or may have"));
        }
        assertThat(correct(3, "{\"note\": mended}").err()).contains("the corrected one is not", "mended", "line 1");
        assertThat(correct(3, payment(3, "mended").getBytes(StandardCharsets.UTF_16LE))
                        .err())
                .contains("Save it as UTF-8");
        assertThat(correct(3, "\n").err()).contains("is empty");
        assertThat(office.dump()).doesNotContain("mended");
        assertThat(office.open()).containsExactly(Reason.UNKNOWN, Reason.CONFLICT, Reason.FAILED);
    }
}
