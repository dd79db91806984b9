package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.cli.Backoffice.Run;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

@ParameterizedClass
@EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL", "MYSQL_PREPARED"})
class CommandsTest {
    @AutoClose
    private final Backoffice office;

    CommandsTest(DatabaseKind kind) {
        office = new Backoffice(kind);
        office.pay("a", 1042, "fine");
        office.pay("b", 1, "refused");
        office.pay("b", 2, "behind");
        office.pay("c", 3, "timeout");
        office.pay("d", 4, "refused");
    }

    @Test
    void aCaseWhoseNextTryIsScheduledIsShownAsSuchAndWaitsForNobody() {
        office.db
                .jdbc()
                .update(
                        "UPDATE dedup_case SET tries_left = 1, failures = 5, due_ms = opened_ms + 600000 WHERE key_label = 'acme | 4'");

        assertThat(office.dedup("status").out()).containsPattern("FOR A PERSON +RECOVERING");
        var status = office.dedup("status", "--json").json();
        assertThat(Stream.of("forAPerson", "recovering", "held")
                        .map(field -> status.at("/0/" + field).asInt()))
                .containsExactly(2, 1, 1);
        assertThat(office.dedup("cases", "--scope", office.scope).out())
                .containsPattern("acme \\| 4 .*the worker, in 9m");
    }

    @Test
    void statusFindCasesAndShowAnswerPeopleAndScripts() {
        assertThat(office.dedup("status").out())
                .containsPattern("SCOPE +OPEN +UNKNOWN +FAILED +HELD")
                .containsPattern(office.scope + " +4 +1 +2 +1 ");
        assertThat(office.dedup("status", "--json").json().at("/0/failed").asInt())
                .isEqualTo(2);
        assertThat(office.dedup("find", "acme", "1042").out()).containsPattern("acme \\| 1042 +SUCCEEDED");
        assertThat(office.dedup("find", "--json", "m-3")
                        .json()
                        .at("/cases/0/reason")
                        .asString())
                .isEqualTo("UNKNOWN");
        assertThat(office.dedup("find", "1042").exit()).isEqualTo(1);
        assertThat(office.dedup("find", "--partial", "1042").exit()).isZero();
        assertThat(office.dedup("cases", "--reason", "failed", "--limit", "1").err())
                .contains("--after 1");
        assertThat(office.dedup("cases", "--reason", "failed", "--after", "1", "--json")
                        .json()
                        .findValuesAsString("key"))
                .containsExactly("acme | 4");
        assertThat(office.dedup("show", "1").out())
                .contains(
                        "\"note\":\"refused\"", "messageId: m-1", "parked as FAILED", "Waiting behind it", "acme | 2");
        assertThat(List.of(
                        office.dedup("show", "99").exit(),
                        office.dedup("replay", "99").exit()))
                .containsOnly(1);
    }

    @Test
    void findTakesAKeyAsPeopleTypeItAndSaysWhatItCannotTell() {
        for (String typed : List.of("acme | 1042", "acme|1042", "acme 1042", " acme, 1042 ")) {
            assertThat(office.dedup("find", typed).out())
                    .as(typed)
                    .contains("SUCCEEDED")
                    .doesNotContain("Partial");
        }
        assertThat(office.dedup("find", "acme", "|", "1042").out()).contains("SUCCEEDED");
        assertThat(office.dedup("find", "m-1042").err())
                .contains("Cannot tell from a message id in this scope")
                .doesNotContain("arrived");
        assertThat(office.dedup("find", "--partial", "ACME 104").out()).contains("Partial matches", "acme | 1042");
    }

    @Test
    void resolvingACaseThatIsClosedAnotherWayFailsAndSaysHowItWasClosed() {
        office.dedup("resolve", "4", "--as", "discarded", "--who", "first", "--why", "test data", "--yes");
        office.broken = false;
        office.dedup("replay", "1");
        eventually(() -> assertThat(office.open()).containsExactly(Reason.UNKNOWN));

        for (String other : List.of("resolve 4 --as succeeded", "resolve 4 --as did-not-happen --yes", "replay 4")) {
            assertThat(office.dedup(other.split(" ", -1)))
                    .as(other)
                    .matches(run -> run.exit() == 1
                            && run.err().contains("\"discard\" by first")
                            && run.err().contains("test data"));
        }
        assertThat(office.dedup("resolve", "1", "--as", "discarded").exit()).isEqualTo(1);
        for (String same : List.of("resolve 4 --as discarded", "replay 1", "resolve 1 --as succeeded")) {
            assertThat(office.dedup(same.split(" ", -1)).exit()).as(same).isZero();
        }
    }

    @Test
    void aBulkDecisionThatLosesTheDatabaseSaysHowFarItGot() throws IOException {
        try (TcpProxy line = new TcpProxy(office.db.server().address())) {
            CompletableFuture<Run> run = CompletableFuture.supplyAsync(
                    () -> office.through(
                            line.address(),
                            "",
                            "resolve",
                            "--scope",
                            office.scope,
                            "--as",
                            "discarded",
                            "--rate",
                            "0.2",
                            "--yes"),
                    task -> new Thread(task).start());
            eventually(() ->
                    assertThat(office.operator.get(1).orElseThrow().isOpen()).isFalse());
            eventually(() -> assertThat(office.charged).hasSize(2));

            line.down();

            assertThat(run.join().exit()).isEqualTo(3);
            assertThat(run.join().err()).contains("Stopped after 1 case(s) were decided");
        }
        assertThat(office.open()).containsExactly(Reason.UNKNOWN, Reason.FAILED);
    }

    @Test
    void anErrorTypeSelectsItsOwnCasesAndAPieceOfTextSaysWhatItCovers() {
        office.pay("e", 5, "502");
        office.pay("f", 6, "504");
        String type = Backoffice.ServerError.class.getName();

        assertThat(office.dedup("resolve", "--scope", office.scope, "--error", type, "--as", "did-not-happen")
                        .err())
                .contains("2 types of error", "GatewayTimeout");
        assertThat(office.dedup("cases", "--error-type", type, "--json").json().findValuesAsString("key"))
                .containsExactly("acme | 5");
    }

    @Test
    void controlCharactersNeverReachTheTerminal() {
        String nasty = "\033[2J\u009b\u202e\177\r";
        office.pay(nasty, nasty, "refused" + nasty);

        for (String command : List.of(
                "show 5", "show 5 --json", "cases", "cases --json", "find --partial acme", "status --scope " + nasty)) {
            Run run = office.dedup(command.split(" ", -1));
            assertThat(run.out() + run.err())
                    .containsIgnoringCase("u001b")
                    .doesNotContainPattern("[\\p{Cc}\\p{Cf}&&[^\n]]");
        }
    }

    @Test
    void replayingTheTopicRunsTheOpenCasesThatItNamesAndASecondReplayFindsNothing(@TempDir Path folder)
            throws IOException {
        office.awaitPublished();
        office.broken = false;
        office.topics.send(Topics.record(
                office.scope + ".compensation",
                null,
                "{\"shop\":\"forged\",\"orderId\":9}",
                "dedup-scope",
                office.scope,
                "dedup-position",
                office.scope + "/0/99/0"));
        Function<String, Run> replay = range -> office.dedup(("replay --scope " + office.scope
                        + " --from-topic --bootstrap-server " + Servers.kafka() + " --yes --json " + range)
                .strip()
                .split(" ", -1));

        assertThat(replay.apply("--until 2020-01-01T00:00Z").json().get("results"))
                .isEmpty();
        assertThat(replay.apply("--since 2999-01-01T00:00Z").json().get("results"))
                .isEmpty();
        assertThat(replay.apply("--dry-run --partition 0 --from-offset 1 --to-offset 1")
                        .json()
                        .get("results"))
                .hasSize(1);
        Path client = Files.writeString(
                folder.resolve("client.properties"), "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN");
        assertThat(replay.apply("--command-config " + client))
                .matches(run -> run.exit() == 3 && run.err().contains("JAAS"));
        Run whole = replay.apply("");

        assertThat(whole.json().get("results")).hasToString("{\"APPLIED\":2,\"NEEDS_VERDICT\":1}");
        assertThat(whole.exit()).isEqualTo(1);
        eventually(() -> assertThat(office.open()).containsExactly(Reason.UNKNOWN));
        assertThat(replay.apply("--reason FAILED"))
                .matches(second ->
                        second.exit() == 0 && second.json().get("results").isEmpty());
        assertThat(office.charged).hasSize(4).noneMatch(payment -> payment.contains("forged"));
    }

    @Test
    void itAsksBeforeRunningADoubtOrDiscarding() {
        office.broken = false;

        assertThat(office.dedup("resolve", "3", "--as", "did-not-happen"))
                .matches(run -> run.exit() == 1 && run.err().contains("it happens twice"));
        assertThat(office.typing("n\n", "resolve", "4", "--as", "discarded").exit())
                .isEqualTo(1);
        assertThat(office.open()).hasSize(4);

        assertThat(office.typing("y\n", "resolve", "3", "--as", "did-not-happen")
                        .exit())
                .isZero();
        eventually(() -> assertThat(office.open()).hasSize(3));
        assertThat(office.dedup(
                                "resolve",
                                "--scope",
                                office.scope,
                                "--reason",
                                "FAILED",
                                "--as",
                                "discarded",
                                "--who",
                                "on-call",
                                "--why",
                                "test",
                                "--yes")
                        .exit())
                .isZero();
        eventually(() -> assertThat(office.open()).isEmpty());
        assertThat(office.charged).hasSize(3).noneMatch(payment -> payment.contains("refused"));
        assertThat(office.dedup("show", "4").out()).containsPattern("on-call +discard +test");
    }

    @Test
    void importedKeysAreNotChargedAndPurgeKeepsToTheRetention(@TempDir Path folder) throws IOException {
        String file = Files.writeString(folder.resolve("done.csv"), "Order ID;Shop\n1042;acme\n77;acme\n")
                .toString();

        assertThat(office.dedup("import", file, "--scope", office.scope, "--column", "order id")
                        .err())
                .contains("have 2 parts");
        assertThat(office.dedup("import", file, "--scope", office.scope, "--column", "shop", "--column", "orderId")
                        .out())
                .contains("2 keys read: 1 new");
        office.pay("e", 77, "imported");
        assertThat(office.charged).hasSize(1);

        assertThat(office.dedup("purge", "--json").json().at("/0/rows").asInt()).isZero();
        assertThat(office.dedup("import", file, "--scope", "old", "--new-scope", "message-id", "--column", "orderId")
                        .exit())
                .isZero();
        office.db.jdbc().update("UPDATE dedup_scope SET retention = -1000 WHERE scope = 'old'");
        assertThat(office.dedup("purge", "--scope", "old", "--json")
                        .json()
                        .at("/0/rows")
                        .asInt())
                .isEqualTo(2);
    }

    @Test
    void aDoubtfulStepIsShownAndSettledAndARefusedSendRetriedOrDiscarded() {
        try (Checkout checkout = new Checkout(office)) {
            String first = checkout.order("first");
            String second = checkout.order("second");

            assertThat(office.dedup("cases", "--scope", checkout.scope).out())
                    .containsPattern("UNKNOWN +first +charge ");
            assertThat(office.dedup("show", first).out())
                    .containsPattern("reserve +SUCCEEDED +\"<b>shelf 7</b>\"\\R+charge +UNKNOWN");
            Backoffice.Run lacking = office.dedup("resolve", first, "--as", "succeeded", "--yes");
            assertThat(lacking.exit()).isEqualTo(1);
            assertThat(lacking.out()).contains("--result JSON");
            assertThat(office.dedup("resolve", first, "--as", "succeeded", "--result", "r-1")
                            .err())
                    .contains("not JSON");
            assertThat(office.dedup("resolve", first, second, "--as", "succeeded", "--result", "{}")
                            .exit())
                    .isEqualTo(2);
            assertThat(office.typing("y\n", "resolve", first, "--as", "succeeded", "--result", "{\"number\": \"r-1\"}")
                            .err())
                    .contains("Only the step charge will count as done, and the rest of the work will run.");
            checkout.awaitRefusedSends(1);
            office.dedup("resolve", second, "--as", "succeeded", "--result", "{\"number\": \"r-2\"}", "--yes");
            checkout.awaitRefusedSends(2);

            assertThat(checkout.booked).containsExactly("r-1", "r-2");
            assertThat(office.dedup("status", "--scope", checkout.scope, "--json")
                            .json()
                            .at("/0/refused")
                            .asInt())
                    .isEqualTo(2);
            assertThat(office.dedup("sends").out())
                    .containsPattern("1 +" + checkout.scope + " +" + checkout.events + " +first")
                    .contains("There is no topic");
            assertThat(office.typing("n\n", "sends", "--discard", "1").exit()).isEqualTo(1);
            assertThat(office.dedup("sends", "--discard", "1", "--yes").exit()).isZero();
            assertThat(office.dedup("sends", "--retry", "1").exit()).isEqualTo(1);
            assertThat(office.dedup("sends", "--retry", "2").exit()).isZero();
            office.topics.create(checkout.events, 1);
            checkout.assertOnlyEvent("r-2");
        }
    }
}
