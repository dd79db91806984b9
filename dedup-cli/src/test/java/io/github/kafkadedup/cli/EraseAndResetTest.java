package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

@ParameterizedClass
@EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL_PREPARED"})
class EraseAndResetTest {
    @AutoClose
    private final Backoffice office;

    EraseAndResetTest(DatabaseKind kind) {
        office = new Backoffice(kind);
    }

    private Backoffice.Run dedup(String answer, String command) {
        return office.typing(answer, (command + " --scope " + office.scope).split(" ", -1));
    }

    /** One that is done, one each of CONFLICT, UNKNOWN and HELD, and a closed case with a note. */
    private void paymentsOfACustomer() {
        office.pay("secret-customer", "secret-1", "secret note");
        office.pay("secret-customer", "secret-1", "other secret");
        office.pay("secret-customer", "secret-2", "refused secret");
        office.dedup("resolve", "2", "--as", "succeeded", "--why", "secret call", "--yes");
        office.pay("secret-customer", "secret-3", "secret timeout");
        office.pay("secret-customer", "secret-4", "held secret");
        office.pay("other-customer", "kept-1", "refused");
        assertThat(office.dump()).contains("secret note", "secret call", "m-secret-3");
    }

    private void assertErasedAndStillDuplicates() {
        assertThat(office.dump()).doesNotContain("secret").contains("kept-1", "other-customer");
        assertThat(office.open()).containsExactly(Reason.FAILED);
        office.broken = false;
        office.pay("secret-customer", "secret-1", "secret note");
        office.pay("secret-customer", "secret-3", "secret timeout");
        office.pay("secret-customer", "secret-4", "held secret");
        assertThat(office.charged).hasSize(1);
        assertThat(office.dump()).doesNotContain("secret");
    }

    @Test
    void aKafkaKeyIsErasedAfterADryRunAndAQuestionAndThatIsRecorded() {
        paymentsOfACustomer();
        String erase = "erase --kafka-key secret-customer --who on-call --why ticket";

        assertThat(dedup("", erase + " --dry-run").out())
                .contains(
                        "This erases the text of 3 key(s) and 4 case(s)",
                        "3 of the cases are open",
                        "Of 1 nobody knows");
        assertThat(dedup("n\n", erase).exit()).isEqualTo(1);
        assertThat(office.open()).hasSize(4);
        Backoffice.Run done = dedup("y\n", erase);

        assertThat(done.exit()).isZero();
        assertThat(done.out())
                .contains("3 open case(s) were discarded", "the compensation topic " + office.scope + ".compensation");
        assertErasedAndStillDuplicates();
        assertThat(dedup("", "history").out()).hasLineCount(1).containsPattern("erase by on-call: .* 4 case.* ticket");
    }

    @Test
    void whatArrivesWhileTheQuestionStandsIsNotErased() {
        office.pay("customer", 1, "fine");
        InputStream slowAnswer = new ByteArrayInputStream("y\n".getBytes(UTF_8)) {
            @Override
            public synchronized int read(byte[] into, int from, int most) {
                office.pay("customer", 2, "refused");
                return super.read(into, from, most);
            }
        };

        Backoffice.Run run = office.through(
                office.db.server().address(), slowAnswer, "erase", "--scope", office.scope, "--kafka-key", "customer");

        assertThat(run.exit()).isNotZero();
        assertThat(run.err()).contains("preview");
        assertThat(office.open()).containsExactly(Reason.FAILED);
    }

    @Test
    void keysAreErasedAsFindTakesThemOrFromAFile(@TempDir Path folder) throws IOException {
        paymentsOfACustomer();
        Path file = Files.writeString(
                folder.resolve("keys.csv"), "To erase\nShop;Order ID\n\nacme;secret-4\nacme;never-seen\n");

        assertThat(dedup("", "erase --yes --file " + file + " --column shop --column orderId"))
                .matches(run -> run.exit() == 1 && run.out().contains("1 key(s) that you gave are not known"));
        assertThat(dedup("", "erase --yes acme secret-1").exit()).isZero();
        assertThat(dedup("", "erase --yes acme|secret-2 m-secret-3").exit()).isZero();

        assertErasedAndStillDuplicates();
        assertThat(dedup("", "erase --yes").exit()).isEqualTo(2);
    }

    @Test
    void anotherCustomersConflictStaysOpenAndNeitherKeepsNorFetchesTheErasedRecord() {
        office.pay("secret-customer", 1, "secret note");
        office.pay("other-customer", 1, "before");

        dedup("", "erase --yes --kafka-key secret-customer");
        office.pay("other-customer", 1, "after");

        assertThat(office.open()).containsExactly(Reason.CONFLICT, Reason.CONFLICT);
        assertThat(office.dump()).doesNotContain("secret").contains("before", "after");
    }

    @Test
    void aKeyIsNotTakenForAnotherRecordsMessageIdNorASharedKeysCaseDiscarded() {
        office.pay("a", 1001, "fine");
        office.send("b", "acme | 1001", "{\"shop\":\"acme\",\"orderId\":77,\"note\":\"refused\"}");
        office.pay("other-customer", 5, "refused");
        office.pay("secret-customer", 5, "refused secret");
        office.send("c", "acme | 1001", "{\"shop\":\"acme\",\"orderId\":78,\"note\":\"refused\"}");

        assertThat(office.dedup("erase", "--scope", office.scope, "--yes", "acme | 1001")
                        .err())
                .contains("could mean 2 keys");
        dedup("", "erase --yes acme 1001");
        dedup("", "erase --yes --kafka-key secret-customer");

        assertThat(office.dump()).doesNotContain("secret");
        assertThat(office.dedup("cases", "--json").json().findValuesAsString("id"))
                .containsExactly("1", "2", "4");
    }

    @Test
    void aConflictWhoseReplayEndedInDoubtIsStillErasedWithItsKey() {
        office.pay("a", "secret", "fine");
        office.pay("a", "secret", "timeout");
        office.dedup("replay", "1", "--yes");
        eventually(() -> assertThat(office.open()).containsExactly(Reason.UNKNOWN));

        dedup("", "erase --yes acme secret");

        assertThat(office.dump()).doesNotContain("secret");
    }

    @Test
    void theResultsOfStepsAreErased() {
        try (Checkout checkout = new Checkout(office)) {
            checkout.order("first");
            assertThat(office.dump()).contains("shelf 7");

            office.dedup("erase", "--scope", checkout.scope, "first", "--yes");

            assertThat(office.dump()).doesNotContain("shelf 7", "first");
        }
    }

    @Test
    void afterAResetARewindRunsEveryRecordAlsoThoseOfClosedCases() {
        office.pay("a", 1, "fine");
        office.pay("b", 2, "refused");
        office.pay("b", 3, "held");
        assertThat(dedup("", "reset --yes"))
                .matches(run -> run.exit() == 1 && run.err().contains("2 open case(s)"));
        office.broken = false;
        office.dedup("replay", "1");
        eventually(() -> assertThat(office.open()).isEmpty());
        assertThat(dedup("", "reset --yes"))
                .matches(run -> run.exit() == 1 && run.err().contains("is running in 1 instance"));
        office.stop();

        assertThat(dedup("", "reset --dry-run").out()).contains("This forgets 3 key(s) and 2 closed case(s)");
        assertThat(dedup("y\n", "reset"))
                .matches(run -> run.exit() == 1 && run.err().contains("DANGER"));
        assertThat(office.db.number("SELECT COUNT(*) FROM dedup_inbox")).isEqualTo(3);
        assertThat(dedup(office.scope + "\n", "reset --who on-call --why rebuild")
                        .exit())
                .isZero();

        office.charged.clear();
        office.topics.rewind(office.scope, office.scope);
        office.start();
        office.drain();
        assertThat(office.charged).hasSize(3);
        assertThat(dedup("", "history").out()).contains("reset by on-call: 3 key(s) and 2 closed case(s). rebuild");
    }
}
