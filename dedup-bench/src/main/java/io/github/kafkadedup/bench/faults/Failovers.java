package io.github.kafkadedup.bench.faults;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.SqlAccess;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.DatabaseServer;
import io.github.kafkadedup.test.internal.Dump;
import io.github.kafkadedup.test.internal.PostgresServer;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.io.IOException;
import java.sql.SQLException;
import java.util.Optional;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** The campaign's database behind one address, which a restore or a failover takes away for a moment. */
final class Failovers {
    private final Stage stage;
    private final TcpProxy line;
    private DatabaseServer primary;

    /** Traffic that the next step should have behind it. */
    interface Meanwhile {
        void run() throws InterruptedException;
    }

    Failovers(Stage stage) {
        this.stage = stage;
        primary = stage.server;
        line = stage.own(new TcpProxy(primary.access().address()));
    }

    /** Returns a new database, as it is reached by way of that address. */
    TestDatabase database() {
        return stage.own(stage.kind.createOn(new SqlAccess(
                line.address(), primary.access().user(), primary.access().password())));
    }

    private DataSource direct(TestDatabase db) {
        SqlAccess access = primary.access();
        return new DriverManagerDataSource(db.urlThrough(access.address()), access.user(), access.password());
    }

    /** Takes a statement that runs before anybody can connect again, or null. */
    void restore(TestDatabase db, Meanwhile lost, @Nullable String afterwards)
            throws InterruptedException, IOException {
        Dump dump = new Dump(direct(db));
        lost.run();
        line.down();
        primary.crash();
        primary.restart();
        dump.restore();
        Optional.ofNullable(afterwards).ifPresent(new JdbcTemplate(direct(db))::update);
        line.heal();
    }

    /** A standby that is not synchronous gets nothing of that traffic. */
    void failOver(boolean synchronous, Meanwhile traffic) throws InterruptedException, IOException, SQLException {
        PostgresServer old = (PostgresServer) primary;
        try (TcpProxy log = new TcpProxy(old.access().address())) {
            PostgresServer standby = stage.own(old.standby(log.address()));
            if (synchronous) {
                old.execute(
                        "ALTER SYSTEM SET synchronous_standby_names = '*'",
                        "SELECT pg_reload_conf()",
                        "SELECT pg_sleep(1)");
            } else {
                log.down();
            }
            traffic.run();
            line.down();
            old.crash();
            log.down();
            standby.execute("SELECT pg_promote()");
            primary = standby;
        }
        line.leadTo(primary.access().address());
        line.heal();
    }
}
