package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.Durability;
import io.github.kafkadedup.test.internal.PostgresServer;
import java.time.Duration;
import java.util.List;
import org.flywaydb.core.Flyway;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.support.JdbcTransactionManager;

class StartUpTest {
    private final Rig rig = new Rig(DatabaseKind.POSTGRESQL);

    @AfterEach
    void close() {
        rig.close();
    }

    @Test
    void aMissingTableStopsStartUpUntilFlywayHasRunTheScriptFromTheJar() throws Exception {
        // On the shared server, other tests' schemas have the tables.
        Rig rig = this.rig.own(new Rig(
                DatabaseKind.POSTGRESQL.createOn(
                        this.rig.own(PostgresServer.start(Durability.NONE)).access()),
                pool -> {}));
        rig.settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.EMBEDDED);
        assertThatThrownBy(rig::instance)
                .hasMessageContainingAll("dedup_scope is missing", "schema/postgresql/V1__dedup.sql");

        Flyway.configure()
                .dataSource(rig.dataSource)
                .locations("classpath:io/github/kafkadedup/schema/postgresql")
                .table("dedup_schema_history")
                .baselineOnMigrate(true)
                .baselineVersion("0")
                .load()
                .migrate();

        assertThat(rig.scope(TRANSACTIONAL).key("k").run(() -> {})).isInstanceOf(Outcome.Ran.class);
    }

    @Test
    void instancesThatStartTogetherAllComeUp() throws Exception {
        assertThat(Rig.race(4, i -> () -> rig.scope(TRANSACTIONAL))).hasSize(4);
    }

    @Test
    void anotherKeyDefinitionIsRefusedUntilItIsAccepted() {
        java.util.function.Consumer<String> start =
                keys -> EngineRegistry.of(rig.instance()).attach(Records.spec(TRANSACTIONAL, false, keys, null));
        start.accept("[orderId]");

        assertThatThrownBy(() -> start.accept("[shop, orderId]"))
                .hasMessageContainingAll("[orderId]", "[shop, orderId]", "accept-key-change");
        rig.settings.scope(Rig.SCOPE).setAcceptKeyChange(true);
        start.accept("[shop, orderId]");

        assertThat(rig.operator().scope(Rig.SCOPE).keyDefinition()).isEqualTo("[shop, orderId]");
    }

    @Test
    void aKeyChangeSaysHowManyKeysItForgetsAndIsAcceptedOnlyOnce() {
        java.util.function.Consumer<String> start =
                keys -> EngineRegistry.of(rig.instance()).attach(Records.spec(TRANSACTIONAL, false, keys, null));
        start.accept("first");
        rig.operator().importKeys(Rig.SCOPE, List.of(List.of("a"), List.of("b")));
        assertThatThrownBy(() -> start.accept("second")).hasMessageContaining("forgets its 2 stored key(s)");

        rig.settings.scope(Rig.SCOPE).setAcceptKeyChange(true);
        start.accept("second");
        start.accept("second");

        assertThatThrownBy(() -> start.accept("third")).hasMessageContaining("accepts only one");
        assertThat(rig.operator().history(Rig.SCOPE))
                .extracting(Case.Event::note)
                .containsExactly("from first to second, which forgets 2 stored key(s)");
        rig.settings.scope(Rig.SCOPE).setAcceptKeyChange(false);
        start.accept("second");
        rig.settings.scope(Rig.SCOPE).setAcceptKeyChange(true);
        start.accept("third");
        assertThat(rig.operator().scope(Rig.SCOPE).keyDefinition()).isEqualTo("third");
    }

    @Test
    void aTransactionManagerForAnotherDataSourceIsRefused() {
        assertThatThrownBy(() -> Deduplicator.builder(rig.dataSource)
                        .transactionManager(new JdbcTransactionManager(rig.db.pool(pool -> {})))
                        .build())
                .hasMessageContaining("different data sources");
    }

    @Test
    void externalEffectsNeedASecondConnection() {
        Deduplicator instance = rig.own(Deduplicator.builder(rig.db.pool(pool -> pool.setMaximumPoolSize(1)))
                .settings(rig.settings)
                .build());

        assertThatThrownBy(() -> instance.scope(Rig.SCOPE, EXTERNAL).open())
                .hasMessageContaining("at least two connections");
    }

    @ParameterizedTest
    @ValueSource(strings = {"30", "0d", "-1d", "soon"})
    void aRetentionThatMakesNoSenseIsRefused(String retention) {
        rig.settings.scope(Rig.SCOPE).setRetention(retention);

        assertThatThrownBy(() -> rig.scope(TRANSACTIONAL)).hasMessageContainingAll(retention, "such as 90d");
    }

    @ParameterizedTest
    @CsvSource({"90d,P90D", "PT36H,PT36H", "Forever,", "auto,"})
    void retentionIsStoredForOperators(String setting, Duration expected) {
        rig.settings.setRetention(setting);
        rig.scope(TRANSACTIONAL);

        assertThat(rig.operator().scope(Rig.SCOPE).retention()).isEqualTo(expected);
    }
}
