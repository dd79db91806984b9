package io.github.kafkadedup.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.cli.Backoffice.Run;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.Durability;
import io.github.kafkadedup.test.internal.PostgresServer;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MistakesTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "status|2|--url or DEDUP_URL",
                "status --url postgres://me:hunter2@127.0.0.1/db|2|jdbc:postgresql://HOST:PORT/DATABASE",
                "status --url jdbc:postgresql://127.0.0.1:PORT/db?password=hunter2|3|Cannot connect to the database",
                "cases --since yesterday|2|such as 2026-03-01T14:00Z",
                "stauts|2|dedup --help",
                "schema oracle|2|not on oracle"
            })
    void aMistakeGetsOneClearLineAndNoPassword(String command, int exit, String message) {
        Run run = Backoffice.run(
                Map.of(),
                "",
                command.replace("PORT", String.valueOf(Loopback.freeAddress().getPort()))
                        .split(" ", -1));

        assertThat(run.exit()).isEqualTo(exit);
        assertThat(run.err()).hasLineCount(1).contains(message).doesNotContain("hunter2");
    }

    @Test
    void missingTablesAndUnknownScopesAreNamed() {
        // On the shared server, other tests' schemas have the tables.
        try (PostgresServer server = PostgresServer.start(Durability.NONE);
                TestDatabase db = DatabaseKind.POSTGRESQL.createOn(server.access())) {
            Map<String, String> environment = Map.of(
                    "DEDUP_URL",
                    db.url(),
                    "DEDUP_USER",
                    db.server().user(),
                    "DEDUP_PASSWORD",
                    db.server().password());

            assertThat(Backoffice.run(environment, "", "status").err())
                    .hasLineCount(1)
                    .contains("dedup_scope is missing");
            assertThat(Backoffice.run(environment, "", "schema").out()).isEqualTo(Schema.ddl("postgresql"));
            assertThat(Backoffice.run(environment, "", "schema", "--create").exit())
                    .isZero();
            assertThat(Backoffice.run(environment, "", "cases", "--scope", "nope"))
                    .isEqualTo(new Run(2, "", "There is no scope 'nope'. This database has none yet\n"));
        }
    }
}
