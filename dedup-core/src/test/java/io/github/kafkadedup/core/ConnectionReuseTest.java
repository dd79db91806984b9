package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Transactions that follow each other share a connection, and none of them can tell. */
@EnumSource(names = {"MARIADB", "CONNECTOR_J"})
class ConnectionReuseTest extends StoreContract {
    // A connection is passed on only within a short period, so one pair of transactions would prove little.
    private static final int PAIRS = 50;
    private static final String SWITCHES_SO_FAR = "SELECT CONCAT(CONNECTION_ID(), ':', variable_value)"
            + " FROM information_schema.session_status WHERE variable_name = 'COM_SET_OPTION'";

    private HikariDataSource pool;
    private JdbcTemplate jdbc;
    private Scope scope;

    @BeforeEach
    void openOnAPlainPool() {
        pool = rig.db.pool(settings -> {});
        open(pool);
    }

    private void open(DataSource dataSource) {
        jdbc = new JdbcTemplate(dataSource);
        scope = rig.own(Deduplicator.builder(dataSource).settings(rig.settings).build())
                .scope(Rig.SCOPE, TRANSACTIONAL)
                .open();
    }

    private Outcome<Void> run(Scope.Task work) throws Exception {
        return scope.key(UUID.randomUUID()).run(work);
    }

    private String queryInWork(String sql) throws Exception {
        return scope.key(UUID.randomUUID())
                .run(String.class, () -> jdbc.queryForObject(sql, String.class))
                .result();
    }

    private void book(String entry) {
        jdbc.update("INSERT INTO ledger (entry) VALUES (?)", entry);
    }

    private void bookAndFail() {
        assertThatThrownBy(() -> run(() -> {
                    book("rolled back");
                    throw new IOException();
                }))
                .isInstanceOf(IOException.class);
    }

    @Test
    void autoCommitIsNotSwitchedBetweenThem() {
        eventually(() -> assertThat(queryInWork(SWITCHES_SO_FAR)).isEqualTo(queryInWork(SWITCHES_SO_FAR)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"SELECT 1", "SELECT SLEEP(0.2)"})
    void afterQuickOrSlowWorkAnIdleScopeHoldsNothing(String work) throws Exception {
        queryInWork(work);

        eventually(() ->
                assertThat(pool.getHikariPoolMXBean().getActiveConnections()).isZero());
    }

    @Test
    void aRollbackUndoesItsOwnWritesAndNotThoseOfTheLastCommitsCallback() throws Exception {
        for (int i = 0; i < PAIRS; i++) {
            run(() -> book("plain"));
            bookAndFail();
            run(() -> TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    book("after the commit");
                }
            }));
            bookAndFail();
        }

        assertThat(rig.ledger()).containsOnly("plain", "after the commit").hasSize(2 * PAIRS);
    }

    @Test
    void aSettingThatWorkLeavesToThePoolToResetDoesNotReachTheNext() throws Exception {
        String usual = queryInWork("SELECT @@session.tx_isolation");

        for (int i = 0; i < PAIRS; i++) {
            run(() -> DataSourceUtils.getConnection(pool)
                    .setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED));

            assertThat(queryInWork("SELECT @@session.tx_isolation")).isEqualTo(usual);
        }
    }

    @Test
    void whatWorkHasKeptCannotWriteIntoTheNextTransaction() throws Exception {
        for (int i = 0; i < PAIRS; i++) {
            List<Connection> connection = new ArrayList<>();
            List<PreparedStatement> statement = new ArrayList<>();
            run(() -> {
                connection.add(DataSourceUtils.getConnection(pool));
                statement.add(connection.get(0).prepareStatement("INSERT INTO ledger (entry) VALUES ('stale')"));
            });

            run(() -> {
                assertThatThrownBy(statement.get(0)::execute).isInstanceOf(SQLException.class);
                assertThatThrownBy(connection.get(0)::commit).isInstanceOf(SQLException.class);
                connection.get(0).close();
                book("own");
            });
        }

        assertThat(rig.ledger()).containsOnly("own").hasSize(PAIRS);
    }

    @Test
    void workOnAConnectionThatWasKilledMeanwhileRunsOnce() throws Exception {
        for (int i = 0; i < 5; i++) {
            rig.db.jdbc().execute("KILL " + queryInWork("SELECT CONNECTION_ID()"));

            Scope.Call call = scope.key(i);
            assertThat(Rig.untilSettled(() -> call.run(() -> book("once")))).isInstanceOf(Outcome.Ran.class);
        }

        assertThat(rig.ledger()).hasSize(5);
    }

    @Test
    @Timeout(60)
    void thePoolCanRetireAConnectionThatIsAlwaysBusy() throws Exception {
        String first = queryInWork("SELECT CONNECTION_ID()");

        pool.getHikariPoolMXBean().softEvictConnections();

        String open = "SELECT COUNT(*) FROM information_schema.processlist WHERE id = " + first;
        while (!queryInWork(open).equals("0")) {
            assertThat(Thread.interrupted()).as("the time is over").isFalse();
        }
    }

    @Test
    void aPoolsLastConnectionIsNotKept() throws Exception {
        HikariDataSource ofOne = rig.db.pool(settings -> settings.setMaximumPoolSize(1));
        open(ofOne);

        // A background job may take it just then.
        eventually(() -> {
            for (int i = 0; i < 5; i++) {
                run(() -> book("row"));
                assertThat(ofOne.getHikariPoolMXBean().getActiveConnections()).isZero();
            }
        });
    }

    @Test
    void aWrapperAroundThePoolPreparesEachTransactionsConnection() throws Exception {
        AtomicInteger tenant = new AtomicInteger();
        open(new DelegatingDataSource(pool) {
            @Override
            public Connection getConnection() throws SQLException {
                Connection connection = super.getConnection();
                try (var set = connection.createStatement()) {
                    set.execute("SET @tenant = " + tenant.get());
                }
                return connection;
            }
        });

        while (tenant.incrementAndGet() < PAIRS) {
            assertThat(queryInWork("SELECT @tenant")).isEqualTo(tenant.toString());
        }
    }
}
