package io.github.kafkadedup.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;

class SchemaCommandTest {
    @ParameterizedTest
    @CsvSource({"POSTGRESQL,postgresql", "MARIADB,mysql", "MYSQL,mysql", "MYSQL_PREPARED,mysql"})
    void commandsNameTheMissingScriptUntilSchemaHasMigratedTheTables(DatabaseKind kind, String folder) {
        try (TestDatabase db = kind.create()) {
            String scripts = "io/github/kafkadedup/schema/" + folder;
            new ResourceDatabasePopulator(new ClassPathResource(scripts + "/V1__dedup.sql"))
                    .execute(db.jdbc().getDataSource());
            Function<String, Backoffice.Run> dedup = line -> Backoffice.run(
                    Map.of(
                            "DEDUP_URL",
                            db.url(),
                            "DEDUP_USER",
                            db.server().user(),
                            "DEDUP_PASSWORD",
                            db.server().password()),
                    "",
                    line.split(" ", -1));

            assertThat(dedup.apply("status").err()).contains(scripts + "/V2__dedup.sql", "dedup schema --create");
            assertThat(dedup.apply("schema --after-version 1").out())
                    .contains("schema version 2")
                    .doesNotContain("schema version 1");
            assertThat(dedup.apply("schema --create").out()).contains("at version 3, from version 1");
            assertThat(dedup.apply("status").exit()).isZero();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL"})
    void commandsFindTheTablesInASchemaOfTheirOwn(DatabaseKind kind) {
        try (TestDatabase db = kind.create()) {
            // It sorts ahead of the other tests' schemas, of which a message names only a few.
            String schema = "Inbox-" + UUID.randomUUID();
            Map<String, String> environment = new HashMap<>(Map.of(
                    "DEDUP_URL",
                    db.url(),
                    "DEDUP_USER",
                    db.server().user(),
                    "DEDUP_PASSWORD",
                    db.server().password()));

            assertThat(Backoffice.run(environment, "", "schema", "--create", "--schema", schema)
                            .out())
                    .contains("at version 3");

            assertThat(Backoffice.run(environment, "", "status").err())
                    .contains(schema, "--schema")
                    .doesNotContain("--create");
            environment.put("DEDUP_SCHEMA", schema);
            assertThat(Backoffice.run(environment, "", "status").exit()).isZero();
            assertThat(Backoffice.run(environment, "", "schema").out())
                    .containsPattern("CREATE TABLE IF NOT EXISTS ." + schema + ".\\.dedup_inbox");
        }
    }
}
