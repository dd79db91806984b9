package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.internal.jdbc.Dialect;
import io.github.kafkadedup.core.internal.jdbc.Dialects;
import io.github.kafkadedup.core.internal.jdbc.Migration;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import java.sql.Connection;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;
import org.springframework.util.DigestUtils;

@EnumSource(names = "H2", mode = EnumSource.Mode.EXCLUDE)
class MigrationTest extends StoreContract {
    /** The claim as version 1 writes it. */
    private static final String OLD_CLAIM = """
            INSERT INTO dedup_inbox (key_hash, fingerprint, fingerprint_method, key_label, scope, state, attempt, changed_ms)
            VALUES (?, 0, 0, 'k', 'charge', 'SUCCEEDED', 1, 0)""";

    private Dialect dialect;

    @BeforeEach
    void createVersion1() {
        dialect = rig.store().database().dialect();
        runAsAToolWould(1);
    }

    private void runAsAToolWould(int version) {
        new ResourceDatabasePopulator(new ClassPathResource(path(version))).execute(rig.dataSource);
    }

    private boolean isMariaDb() {
        return rig.jdbc.queryForObject("SELECT VERSION()", String.class).contains("MariaDB");
    }

    private String path(int version) {
        return "io/github/kafkadedup/schema/" + dialect.name() + "/V" + version + "__dedup.sql";
    }

    private Object key(Object part) {
        return dialect.toColumn(
                Key.of(Rig.SCOPE, KeySource.BUSINESS_KEY, List.of(part)).hash());
    }

    @ParameterizedTest
    @CsvSource({
        "postgresql,1,24523dc88e7b46baf36cb09781a1ca5b",
        "mysql,1,816979ae15ce0eca4e396b3af847e7dc",
        "h2,1,a0e286306d3789cfbc5c6a3adaf8b136",
        "postgresql,2,92c97af0ce46d702a3161466b36e3635",
        "mysql,2,9f6668860138b10f36a65293ce36eb30",
        "h2,2,1f534db98e39e68dfadf6e21502d563a"
    })
    void aReleasedScriptNeverChanges(String folder, int version, String digest) {
        assertThat(DigestUtils.md5DigestAsHex(
                        Migration.script(Dialects.of(folder), version).getBytes(UTF_8)))
                .isEqualTo(digest);
    }

    /** A tool that has stopped half-way, after a lock time-out, leaves this behind. */
    @Test
    void theLibraryFinishesAScriptThatHasRunInPartAndTheThirdCanRunTwice() {
        rig.jdbc.execute("ALTER TABLE dedup_inbox ADD COLUMN content_type INT");

        Schema.create(rig.dataSource);
        runAsAToolWould(3);

        assertThat(Schema.version(rig.dataSource)).isEqualTo(3);
    }

    @Test
    void startUpNamesTheMissingScriptAndAcceptsALaterVersion() {
        rig.settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.NEVER);
        assertThatThrownBy(rig::instance)
                .hasMessageContainingAll("of version 1", path(2))
                .hasMessageNotContaining("V1__");

        runAsAToolWould(2);
        runAsAToolWould(3);
        rig.jdbc.update("INSERT INTO dedup_schema (version) VALUES (99)");

        assertThat(Engines.of(rig.instance()).scopes()).isEmpty();
    }

    @Test
    void manyInstancesMigrateAtOnceAndAfterOneThatDiedHalfWay() throws Exception {
        rig.jdbc.execute("ALTER TABLE dedup_inbox ADD COLUMN content_type INT");

        assertThat(Rig.race(6, i -> () -> rig.scope(TRANSACTIONAL).key("k").run(() -> rig.book("k"))))
                .hasSize(6);

        assertThat(Schema.version(rig.dataSource)).isEqualTo(Schema.VERSION);
        assertThat(rig.ledger()).containsExactly("k");
    }

    @Test
    void anOldInstanceWritesOnWhileTheMigrationWaitsForALongTransactionAndNoTableIsRewritten() throws Exception {

        String schema = isMySql() ? rig.jdbc.queryForObject("SELECT DATABASE()", String.class) : "";
        Supplier<Long> storage = () -> isMySql()
                ? rig.db.number(
                        "SELECT table_id FROM information_schema."
                                + (isMariaDb() ? "innodb_sys_tables" : "innodb_tables") + " WHERE name = ?",
                        schema + "/dedup_inbox")
                : rig.db.number("SELECT CAST(pg_relation_filenode('dedup_inbox') AS BIGINT)");
        long before = storage.get();
        Future<?> migration;
        try (Connection slow = rig.db.pool(pool -> pool.setAutoCommit(false)).getConnection()) {
            new JdbcTemplate(new SingleConnectionDataSource(slow, true)).update(OLD_CLAIM, key("slow"));
            migration = Rig.async(rig::instance);
            eventually(() -> assertThat(
                            isMySql()
                                    ? rig.db.number(
                                            "SELECT COUNT(*) FROM information_schema.processlist WHERE db = ? AND state LIKE '%metadata lock'",
                                            schema)
                                    : rig.db.number(
                                            "SELECT COUNT(*) FROM pg_locks WHERE relation = 'dedup_inbox'::regclass AND NOT granted"))
                    .isPositive());

            // This waits behind the ALTER, and would do so for as long as the transaction is open.
            Rig.async(() -> rig.db.jdbc().update(OLD_CLAIM, key("during"))).get(60, TimeUnit.SECONDS);
            slow.commit();
        }
        migration.get();
        rig.db.jdbc().update(OLD_CLAIM, key("after"));

        assertThat(storage.get()).isEqualTo(before);
        Scope scope = rig.scope(TRANSACTIONAL);
        for (String key : List.of("slow", "during", "after")) {
            assertThat(scope.key(key).run(() -> rig.book(key))).isInstanceOf(Outcome.Duplicate.class);
        }
    }
}
