package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.Durability;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import io.github.kafkadedup.test.internal.PostgresServer;
import io.github.kafkadedup.test.internal.TcpProxy;
import io.github.kafkadedup.test.internal.Workspace;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;

/** No outside call is made on a claim that the database could forget, or that may have gone to another. */
class DurableClaimsTest {
    @AutoClose
    private final Workspace workspace = new Workspace("claims");

    private final AtomicInteger charges = new AtomicInteger();

    private Scope scope(DataSource dataSource, Effects effects, Duration lease) {
        DedupSettings settings = new DedupSettings();
        settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.ALWAYS);
        settings.setLease(lease);
        return workspace
                .own(Deduplicator.builder(dataSource).settings(settings).build())
                .scope("charge", effects)
                .open();
    }

    private static void standby(TestDatabase db, String name) {
        db.jdbc().execute("ALTER SYSTEM SET synchronous_standby_names = '" + name + "'");
        db.jdbc().execute("SELECT pg_reload_conf()");
    }

    @Test
    void aClaimThatTheSynchronousStandbyLacksLeadsToNoCall() throws Exception {
        TestDatabase db = workspace.own(DatabaseKind.POSTGRESQL.createOn(
                workspace.own(PostgresServer.start(Durability.NONE)).access()));
        Scope scope = scope(db.pool(pool -> {}), EXTERNAL, Duration.ofSeconds(30));
        String waiting = "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE ?";
        standby(db, "nobody");
        var unused = Rig.async(() -> {
            while (!db.jdbc()
                    .queryForObject("SHOW synchronous_standby_names", String.class)
                    .isEmpty()) {
                db.jdbc().update("UPDATE dedup_scope SET key_parts = 0");
            }
            return null;
        });
        eventually(() -> assertThat(db.number(waiting, "UPDATE dedup_scope%")).isPositive());

        Future<Outcome<Void>> call = Rig.async(() -> scope.key("k").run(charges::incrementAndGet));

        // The cancel has ended the claim's wait, and now the owner is committing something else.
        eventually(
                () -> assertThat(db.number("SELECT COUNT(*) FROM dedup_inbox")).isOne());
        eventually(() -> assertThat(
                        db.number(
                                "SELECT COUNT(*) FROM dedup_inbox i JOIN pg_stat_activity a ON a.backend_xid = i.xmax WHERE wait_event = 'SyncRep'"))
                .isOne());
        assertThat(charges).hasValue(0);
        standby(db, "");
        assertThat(call.get()).isInstanceOf(Outcome.Deferred.class);
        assertThat(Rig.untilSettled(() -> scope.key("k").run(charges::incrementAndGet)))
                .isInstanceOf(Outcome.Ran.class);
        assertThat(charges).hasValue(1);
    }

    @Test
    void aClaimWaitsForTheDiskEvenWhereTheApplicationsCommitsDoNot() throws Exception {
        TestDatabase db = workspace.own(DatabaseKind.POSTGRESQL.create());
        Scope scope = scope(
                db.pool(pool -> pool.setConnectionInitSql("SET synchronous_commit = off")),
                EXTERNAL,
                Duration.ofSeconds(30));
        db.jdbc()
                .execute(
                        "ALTER TABLE dedup_inbox ADD claimed_under TEXT DEFAULT current_setting('synchronous_commit')");

        scope.key("k").run(charges::incrementAndGet);

        assertThat(db.jdbc().queryForList("SELECT claimed_under FROM dedup_inbox", String.class))
                .containsExactly("on");
    }

    @Test
    void behindAProxyThatDropsCancelRequestsAWaitEndsAndLeavesNoPileOfBackends() throws Exception {
        TestDatabase db = workspace.own(DatabaseKind.POSTGRESQL.create());
        TcpProxy proxy = workspace.own(new TcpProxy(db.server().address()));
        // A cancel request is the only connection that begins with sixteen bytes.
        proxy.dropConnectionsThatBeginWith(first -> first.length == 16);
        Scope owner = scope(db.pool(pool -> {}), TRANSACTIONAL, Duration.ofSeconds(30));
        String name = UUID.randomUUID().toString();
        HikariDataSource behindProxy = db.pool(pool -> {
            pool.setJdbcUrl(db.urlThrough(proxy.address()) + "&sslmode=disable&ApplicationName=" + name);
            pool.setConnectionInitSql("SET lock_timeout = '1h'");
        });
        Scope rival = scope(behindProxy, TRANSACTIONAL, Duration.ofSeconds(30));

        owner.key("k").run(() -> {
            for (int i = 0; i < 3; i++) {
                assertThat(Rig.async(() -> rival.key("k").run(charges::incrementAndGet))
                                .get(60, TimeUnit.SECONDS))
                        .isInstanceOf(Outcome.Deferred.class);
            }
            assertThat(db.number(
                            "SELECT COUNT(*) FROM pg_stat_activity WHERE application_name = ? AND wait_event_type = 'Lock'",
                            name))
                    .isLessThanOrEqualTo(1);
        });

        assertThat(rival.key("k").run(charges::incrementAndGet)).isInstanceOf(Outcome.Duplicate.class);
        assertThat(rival.key("other")
                        .run(
                                String.class,
                                () -> new JdbcTemplate(behindProxy).queryForObject("SHOW lock_timeout", String.class))
                        .result())
                .isEqualTo("1h");
        assertThat(charges).hasValue(0);
    }

    private FaultyDataSource withoutSignsOfLife(TestDatabase db) {
        FaultyDataSource dataSource = new FaultyDataSource(db.pool(pool -> {}));
        dataSource.intercept(call -> {
            if (call.inserts("dedup_lease") && db.number("SELECT COUNT(*) FROM dedup_inbox") > 0) {
                throw call.cut();
            }
            return call.proceed();
        });
        return dataSource;
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void workWhoseLeaseRunsOutIsInterruptedAndItsReturnCountsForNothing(DatabaseKind kind) throws Exception {
        Scope.Call call = scope(withoutSignsOfLife(workspace.own(kind.create())), EXTERNAL, Duration.ofSeconds(2))
                .key("k");
        List<Boolean> hadClaim = new ArrayList<>();

        assertThatThrownBy(() -> call.run(() -> {
                    hadClaim.add(Delivery.current().hasClaim());
                    while (!Thread.currentThread().isInterrupted()) {
                        LockSupport.park();
                    }
                    hadClaim.add(Delivery.current().hasClaim());
                }))
                .isInstanceOf(LeaseExpiredException.class);

        assertThat(hadClaim).containsExactly(true, false);
        assertThat(Thread.interrupted()).isFalse();
        assertThat(call.status().orElseThrow().state()).isEqualTo(State.UNKNOWN);
    }

    @Test
    void workDoesNotStartOnAClaimWhoseCommitOutlastedItsLease() throws Exception {
        TestDatabase db = workspace.own(DatabaseKind.POSTGRESQL.create());
        FaultyDataSource dataSource = new FaultyDataSource(db.pool(pool -> {}));
        Scope scope = scope(dataSource, EXTERNAL, Duration.ofMillis(500));
        dataSource.intercept(call -> {
            Object answer = call.proceed();
            if (call.inserts("dedup_inbox")) {
                eventually(() ->
                        assertThat(db.number("SELECT COUNT(*) FROM dedup_case")).isOne());
            }
            return answer;
        });

        assertThat(scope.key("k").run(charges::incrementAndGet)).isEqualTo(new Outcome.Parked<>(Reason.UNKNOWN, null));
        assertThat(charges).hasValue(0);
    }

    /** MariaDB has another number for a refused NOWAIT, so here it raises MySQL's. */
    @ParameterizedTest
    @EnumSource(names = {"MARIADB", "CONNECTOR_J"})
    void mySqlsRefusedNowaitSpendsNoTry(DatabaseKind kind) throws Exception {
        try (Rig rig = new Rig(kind).withShortWaits()) {
            assertThat(rig.scope(TRANSACTIONAL)
                            .key("k")
                            .run(() -> rig.jdbc.execute("SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 3572")))
                    .isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.BUSY));
        }
    }
}
