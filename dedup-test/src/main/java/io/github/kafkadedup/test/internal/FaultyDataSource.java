package io.github.kafkadedup.test.internal;

import static java.util.Objects.requireNonNull;

import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.util.DriverDataSource;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** A data source whose connections a test can cut, or hold up, at a chosen call. */
public final class FaultyDataSource extends DelegatingDataSource {
    private static final Pattern IN_FRONT = Pattern.compile("^(SELECT set_config[^;]*;\\s*)?(WITH changed AS \\()?");

    private static final Pattern BEHIND = Pattern.compile(";SELECT set_config[^;]*");

    private static final Pattern TABLE = Pattern.compile("(?:INTO|UPDATE|FROM|JOIN)\\s+(\\w+)");

    private volatile Interceptor interceptor = Execution::proceed;

    /** Stands in front of every commit and every execution of a prepared statement. */
    @FunctionalInterface
    public interface Interceptor {
        @Nullable
        Object intercept(Execution call) throws SQLException;
    }

    /** A statement's execution, or a commit, whose SQL is {@code COMMIT}. */
    public static final class Execution {
        private final String sql;
        private final Map<Integer, @Nullable Object> parameters;
        private final Connection connection;
        private final Object target;
        private final Method method;
        private final Object @Nullable [] arguments;

        private Execution(
                String sql,
                Map<Integer, @Nullable Object> parameters,
                Connection connection,
                Object target,
                Method method,
                Object @Nullable [] arguments) {
            String own = BEHIND.matcher(IN_FRONT.matcher(sql).replaceFirst("")).replaceFirst("");
            this.sql = own.contains(".dedup_") ? own.replaceAll("[\"`][^\"`]+[\"`]\\.dedup_", "dedup_") : own;
            this.parameters = parameters;
            this.connection = connection;
            this.target = target;
            this.method = method;
            this.arguments = arguments;
        }

        /** Leaves out settings that are sent along with the statement, and the tables' schema. */
        public String sql() {
            return sql;
        }

        /** Tells whether it is a query that names all these tables and columns. */
        public boolean reads(String... names) {
            return sql.stripLeading().startsWith("SELECT") && names(sql, names);
        }

        /** Tells whether it is the library's look at the rows of some keys. */
        public boolean looksUpKeys() {
            return reads("dedup_inbox", "fingerprint");
        }

        /** Tells whether it is the library's scan for work that is due. */
        public boolean scans() {
            return reads("dedup_case", "purge_due_ms");
        }

        /** Tells whether it is a relay's read of the sends that it is about to deliver. */
        public boolean fetchesSends() {
            return reads("dedup_outbox", "record_value") && filtersBy("order_hash");
        }

        public boolean filtersBy(String column) {
            return sql.contains("WHERE") && names(sql.substring(sql.indexOf("WHERE")), column);
        }

        public boolean inserts(String table) {
            return changes("INSERT", table);
        }

        /** Takes columns that it must name as well. */
        public boolean updates(String table, String... columns) {
            return changes("UPDATE", table) && names(sql, columns);
        }

        public boolean deletes(String table) {
            return changes("DELETE", table);
        }

        public boolean insertsOrUpdates(String table) {
            return inserts(table) || updates(table);
        }

        private boolean changes(String verb, String table) {
            Matcher first = TABLE.matcher(sql);
            return sql.stripLeading().startsWith(verb)
                    && first.find()
                    && first.group(1).equals(table);
        }

        private static boolean names(String text, String... names) {
            return Stream.of(names)
                    .allMatch(name ->
                            Pattern.compile("\\b" + name + "\\b").matcher(text).find());
        }

        /** Returns what was given to {@code setObject}, counting from 1. */
        public @Nullable Object parameter(int number) {
            return parameters.get(number);
        }

        public Collection<@Nullable Object> parameters() {
            return parameters.values();
        }

        /** Also true for a statement that is sent with its commit. */
        public boolean isCommit() {
            return sql.endsWith("COMMIT");
        }

        public @Nullable Object proceed() throws SQLException {
            return invoke(target, method, arguments);
        }

        /** Drops the connection under its pool, and returns what a driver throws then. */
        public SQLException cut() throws SQLException {
            connection.unwrap(Connection.class).close();
            // Lets the pool notice, so that it does not hand the dead connection out again.
            try (Statement probe = connection.createStatement()) {
                probe.execute("SELECT 1");
            } catch (SQLException expected) {
                return new SQLException("The connection was cut", "08006", expected);
            }
            throw new IllegalStateException("The connection outlived its closing");
        }
    }

    public FaultyDataSource(DataSource target) {
        super(target);
    }

    /** Puts one between a pool that has not started and its driver, so that the library still sees a plain pool. */
    public static FaultyDataSource below(HikariDataSource pool) {
        FaultyDataSource faulty = new FaultyDataSource(new DriverDataSource(
                pool.getJdbcUrl(),
                pool.getDriverClassName(),
                pool.getDataSourceProperties(),
                pool.getUsername(),
                pool.getPassword()));
        pool.setDataSource(faulty);
        return faulty;
    }

    /** Returns what the application is to use: a plain pool with one below it, or else one around the data source. */
    public static DataSource installIn(DataSource given) {
        if (of(given) != null) {
            return given;
        }
        if (given instanceof HikariDataSource pool
                && !pool.isRunning()
                && pool.getDataSource() == null
                && pool.getJdbcUrl() != null) {
            below(pool);
            return pool;
        }
        return new FaultyDataSource(given);
    }

    /** Finds the one that has been installed in a data source. */
    public static @Nullable FaultyDataSource of(DataSource given) {
        return (given instanceof HikariDataSource pool ? pool.getDataSource() : given)
                        instanceof FaultyDataSource faulty
                ? faulty
                : null;
    }

    public void intercept(Interceptor interceptor) {
        this.interceptor = interceptor;
    }

    public void heal() {
        interceptor = Execution::proceed;
    }

    /** Cuts the connection at this thread's next commit, before the server hears of it or after it has obeyed. */
    public void cutAtNextCommit(boolean afterIt) {
        Thread victim = Thread.currentThread();
        intercept(call -> {
            if (!call.isCommit() || !Thread.currentThread().equals(victim)) {
                return call.proceed();
            }
            heal();
            if (afterIt) {
                call.proceed();
            }
            throw call.cut();
        });
    }

    @Override
    public Connection getConnection() throws SQLException {
        return watch(super.getConnection());
    }

    @Override
    public Connection getConnection(String user, String password) throws SQLException {
        return watch(super.getConnection(user, password));
    }

    private Connection watch(Connection connection) {
        // After a statement that has committed, the transaction manager's commit sends nothing.
        AtomicBoolean hasCommitted = new AtomicBoolean();
        return proxy(Connection.class, (self, method, arguments) -> switch (method.getName()) {
            case "equals" -> self == arguments[0];
            case "commit" ->
                hasCommitted.getAndSet(false)
                        ? invoke(connection, method, arguments)
                        : interceptor.intercept(
                                new Execution("COMMIT", Map.of(), connection, connection, method, arguments));
            case "prepareStatement" -> {
                hasCommitted.set(((String) arguments[0]).endsWith("COMMIT"));
                yield watch(requireNonNull(invoke(connection, method, arguments)), (String) arguments[0], connection);
            }
            default -> invoke(connection, method, arguments);
        });
    }

    private PreparedStatement watch(Object statement, String sql, Connection connection) {
        Map<Integer, @Nullable Object> parameters = new HashMap<>();
        AtomicInteger rows = new AtomicInteger();
        AtomicReference<@Nullable Integer> pretendedCount = new AtomicReference<>();
        return proxy(PreparedStatement.class, (self, method, arguments) -> {
            if (method.getName().equals("setObject")) {
                parameters.put((Integer) arguments[0], arguments[1]);
            }
            if (method.getName().equals("addBatch")) {
                rows.incrementAndGet();
            }
            if (method.getName().equals("equals")) {
                return self == arguments[0];
            }
            if (method.getName().equals("getUpdateCount") && pretendedCount.get() != null) {
                return pretendedCount.get();
            }
            if (!method.getName().startsWith("execute")) {
                return invoke(statement, method, arguments);
            }
            Object answer =
                    interceptor.intercept(new Execution(sql, parameters, connection, statement, method, arguments));
            if (method.getName().equals("execute") && answer instanceof Integer count) {
                pretendedCount.set(count);
                return false;
            }
            return method.getName().equals("executeBatch") && answer instanceof Integer count
                    ? IntStream.range(0, rows.get()).map(row -> count).toArray()
                    : answer;
        });
    }

    private static <T> T proxy(Class<T> type, InvocationHandler handler) {
        return type.cast(
                Proxy.newProxyInstance(FaultyDataSource.class.getClassLoader(), new Class<?>[] {type}, handler));
    }

    private static @Nullable Object invoke(Object target, Method method, Object @Nullable [] arguments)
            throws SQLException {
        try {
            return method.invoke(target, arguments);
        } catch (ReflectiveOperationException e) {
            if (e.getCause() instanceof SQLException refused) {
                throw refused;
            }
            throw new IllegalStateException(e);
        }
    }
}
