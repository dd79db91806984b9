package io.github.kafkadedup.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;

class SchemaCommandTest {
    @ParameterizedTest
    @CsvSource({"POSTGRESQL,postgresql", "MARIADB,mysql"})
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
            assertThat(dedup.apply("schema --create").out()).contains("at version 2, from version 1");
            assertThat(dedup.apply("status").exit()).isZero();
        }
    }
}
