package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.metrics.IMetricsTracker;
import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Transactions that follow each other share a connection, and none of them can tell. */
@EnumSource(names = {"MARIADB", "CONNECTOR_J"})
@StoreContract.ShortWaits
class ConnectionReuseTest extends StoreContract {
    // A connection is passed on only within a short period, so one pair of transactions would prove little.
    private static final int PAIRS = 50;
    private static final ConnectionCallback<Integer> ISOLATION = Connection::getTransactionIsolation;

    private final AtomicInteger borrowed = new AtomicInteger();
    private final AtomicBoolean unanswered = new AtomicBoolean();
    private HikariDataSource pool;
    private JdbcTemplate jdbc;
    private Scope scope;

    @BeforeEach
    void openOnAPlainPool() {
        IMetricsTracker counter = new IMetricsTracker() {
            @Override
            public void recordConnectionAcquiredNanos(long nanos) {
                borrowed.incrementAndGet();
            }
        };
        pool = rig.db.pool(settings -> settings.setMetricsTrackerFactory((name, statistics) -> counter));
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
        Scope.Call call = scope.key(UUID.randomUUID());
        return Rig.untilSettled(() -> call.run(String.class, () -> jdbc.queryForObject(sql, String.class)))
                .result();
    }

    private void book(String entry) {
        jdbc.update("INSERT INTO ledger (entry) VALUES (?)", entry);
    }

    /** Does to the transaction what a swallowed deadlock does. */
    private void loseFirstHalf() {
        book("first half");
        jdbc.execute("ROLLBACK");
        book("second half");
    }

    private void bookAndFail() {
        assertThatThrownBy(() -> run(() -> {
                    book("rolled back");
                    throw new IOException();
                }))
                .isInstanceOf(IOException.class);
    }

    @Test
    void theSecondBorrowsAConnectionOnlyForItsLookUp() {
        eventually(() -> {
            run(() -> book("first"));
            borrowed.set(0);

            run(() -> book("second"));

            assertThat(borrowed).hasValue(1);
        });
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

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSettingThatWorkLeavesToThePoolToResetDoesNotReachTheNext(boolean byWayOfAStatement) throws Exception {
        int usual = jdbc.execute(ISOLATION);

        for (int i = 0; i < PAIRS; i++) {
            run(() -> {
                Connection connection = DataSourceUtils.getConnection(pool);
                try (Statement statement = connection.createStatement()) {
                    (byWayOfAStatement ? statement.getConnection() : connection)
                            .setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
                }
            });

            run(() -> assertThat(jdbc.execute(ISOLATION)).isEqualTo(usual));
        }
    }

    @Test
    void aRollbackThatWorkHidesIsNoSuccess() throws Exception {
        for (int i = 0; i < PAIRS; i++) {
            run(() -> book("whole"));

            assertThatThrownBy(() -> run(this::loseFirstHalf)).isInstanceOf(UnexpectedRollbackException.class);
        }

        assertThat(rig.ledger()).containsOnly("whole").hasSize(PAIRS);
    }

    @Test
    void aRollbackThatAReconcilerHidesSettlesNoDoubt() throws Exception {
        try (Scope earlier = rig.instance().scope(Rig.SCOPE, EXTERNAL).open()) {
            assertThatThrownBy(() -> earlier.key("k").run(() -> {
                        throw new SocketTimeoutException();
                    }))
                    .isInstanceOf(SocketTimeoutException.class);
        }
        AtomicBoolean asked = new AtomicBoolean();
        Scope.Call retry = scope.key("k").reconciler(() -> {
            asked.set(true);
            loseFirstHalf();
            return Verdict.happened();
        });

        eventually(() -> {
            retry.run(() -> book("again"));
            assertThat(asked).isTrue();
        });

        assertThat(retry.status().orElseThrow().state()).isEqualTo(State.UNKNOWN);
        assertThat(rig.ledger()).isEmpty();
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

        assertNothingIsKept(ofOne);
    }

    @Test
    void noneIsKeptThroughAnOutsideCall() {
        scope = rig.own(Deduplicator.builder(pool).settings(rig.settings).build())
                .scope("calls", EXTERNAL)
                .open();

        assertNothingIsKept(pool);
    }

    private void assertNothingIsKept(HikariDataSource from) {
        // A background job may have a connection just then.
        eventually(() -> {
            for (int i = 0; i < 5; i++) {
                run(() -> book("row"));
                assertThat(from.getHikariPoolMXBean().getActiveConnections()).isZero();
            }
        });
    }

    @Test
    void aKeptConnectionThatHasGoneSilentGoesBack() throws Exception {
        HikariDataSource silent = rig.own(new HikariDataSource());
        silent.setDataSource(new DelegatingDataSource(pool) {
            @Override
            public Connection getConnection() throws SQLException {
                return silentAtAReset(super.getConnection());
            }
        });
        silent.setMinimumIdle(0);
        open(silent);

        eventually(() -> {
            run(() -> book("row"));
            assertThat(unanswered).isTrue();
        });

        eventually(() ->
                assertThat(silent.getHikariPoolMXBean().getActiveConnections()).isZero());
    }

    /** The first reset of a kept connection waits until the connection is cut. */
    private Connection silentAtAReset(Connection real) {
        CountDownLatch cut = new CountDownLatch(1);
        InvocationHandler handler = (self, method, arguments) -> {
            if (method.getName().equals("abort")) {
                cut.countDown();
            }
            boolean resets = method.getName().equals("setAutoCommit") && arguments[0].equals(true);
            if (resets && Thread.currentThread().getName().startsWith("dedup-worker") && !unanswered.getAndSet(true)) {
                cut.await();
            }
            try {
                return method.invoke(real, arguments);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        };
        return (Connection)
                Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Connection.class}, handler);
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
