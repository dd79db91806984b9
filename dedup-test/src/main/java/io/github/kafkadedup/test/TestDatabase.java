package io.github.kafkadedup.test;

import static java.util.Objects.requireNonNullElse;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.jdbc.core.JdbcTemplate;

/** One empty database, and the pools opened on it. */
public final class TestDatabase implements AutoCloseable {
    private final DatabaseKind kind;
    private final SqlAccess server;
    private final String name;
    private final List<HikariDataSource> pools = new CopyOnWriteArrayList<>();
    private final JdbcTemplate jdbc;

    TestDatabase(DatabaseKind kind, SqlAccess server, String name) {
        this.kind = kind;
        this.server = server;
        this.name = name;
        this.jdbc = new JdbcTemplate(pool(settings -> {}));
    }

    public DatabaseKind kind() {
        return kind;
    }

    /** Returns the server's address, user and password. */
    public SqlAccess server() {
        return server;
    }

    /** Returns the JDBC URL. */
    public String url() {
        return urlThrough(server.address());
    }

    /** Returns the URL that reaches this database by way of a proxy. */
    public String urlThrough(InetSocketAddress proxy) {
        return kind.url(proxy, name);
    }

    /** Returns the Spring Boot properties that lead an application here. */
    public Map<String, String> springProperties() {
        return Map.of(
                "spring.datasource.url", url(),
                "spring.datasource.username", server.user(),
                "spring.datasource.password", server.password());
    }

    /** Opens one more pool, which is closed with this. */
    public HikariDataSource pool(java.util.function.Consumer<HikariConfig> customizer) {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(url());
        pool.setUsername(server.user());
        pool.setPassword(server.password());
        pool.setMinimumIdle(0);
        customizer.accept(pool);
        pools.add(pool);
        return pool;
    }

    /** Returns a template on a pool of its own, which sees only what has been committed. */
    public JdbcTemplate jdbc() {
        return jdbc;
    }

    /** Runs a query that gives one number. */
    public long number(String sql, Object... arguments) {
        return requireNonNullElse(jdbc.queryForObject(sql, Long.class, arguments), 0L);
    }

    /** Creates a table with a counting {@code seq} column in front of the given ones. */
    public void createTable(String table, String columns) {
        String sequence = kind == DatabaseKind.POSTGRESQL ? "BIGSERIAL" : "BIGINT AUTO_INCREMENT";

        jdbc.execute("CREATE TABLE %s (seq %s PRIMARY KEY, %s)%s"
                .formatted(table, sequence, columns, kind.isInnoDb() ? " CHARACTER SET utf8mb4" : ""));
    }

    @Override
    public void close() {
        pools.forEach(HikariDataSource::close);
    }
}
