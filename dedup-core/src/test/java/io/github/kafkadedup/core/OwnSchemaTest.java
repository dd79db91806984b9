package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.util.UUID;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.jdbc.BadSqlGrammarException;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;

@EnumSource
class OwnSchemaTest extends StoreContract {
    // It sorts ahead of the other tests' schemas, of which a message names only a few.
    private final String schema = "A-" + UUID.randomUUID();

    @Test
    void everyTableIsMadeAndUsedThere() throws Exception {
        rig.settings.getJdbc().setSchema(schema);
        Scope.Call call = rig.scope(STEPS).key("k");

        assertThatThrownBy(() -> call.run(() -> Step.named("charge").run(key -> {
                    throw new IOException("no answer");
                })))
                .hasMessage("no answer");
        rig.decide(rig.awaitCase(Reason.UNKNOWN), Decision.DID_NOT_HAPPEN);
        Rig.untilSettled(() -> call.run(() -> {
            Step.named("charge").run(key -> {});
            rig.book("once");
        }));

        assertThat(call.run(() -> rig.book("twice"))).isInstanceOf(Outcome.Duplicate.class);
        assertThat(rig.ledger()).containsExactly("once");
        assertThat(Pattern.compile("CREATE TABLE IF NOT EXISTS (\\w+)")
                        .matcher(Schema.ddl("h2"))
                        .results())
                .hasSizeGreaterThan(10)
                .allSatisfy(table -> assertThatThrownBy(() -> rig.db.number("SELECT COUNT(*) FROM " + table.group(1)))
                        .isInstanceOf(BadSqlGrammarException.class));
    }

    @Test
    void thePrintedScriptMakesThemThereAndStartUpSaysWhereTheyAre() {
        String product = isMySql() ? "mysql" : kind.name();
        new ResourceDatabasePopulator(new ByteArrayResource(Schema.ddl(product, 0, schema)
                        .replace("/*M! IF NOT EXISTS */", "")
                        .getBytes(UTF_8)))
                .execute(rig.dataSource);
        rig.settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.NEVER);

        assertThat(catchThrowable(rig::instance).getMessage())
                .containsIgnoringCase(schema)
                .contains("dedup.jdbc.schema")
                .doesNotContain("--create", "initialize-schema");

        rig.settings.getJdbc().setSchema(schema);
        assertThat(rig.scope(TRANSACTIONAL).key("k").status()).isEmpty();
    }

    @Test
    void namingASchemaLaterDoesNotForgetTheKeys() {
        rig.instance();
        rig.settings.getJdbc().setSchema(schema);

        assertThatThrownBy(rig::instance).hasMessageContaining("Move the tables");
    }
}
