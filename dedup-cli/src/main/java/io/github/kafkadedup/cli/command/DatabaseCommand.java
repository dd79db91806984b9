package io.github.kafkadedup.cli.command;

import static java.util.Objects.requireNonNullElse;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.cli.view.Terminal;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParentCommand;

/** A command that works on the database. */
@SuppressWarnings("NullAway.Init") // picocli fills the fields.
abstract class DatabaseCommand implements Callable<Integer> {
    @ParentCommand
    private Invocation dedup;

    @Option(
            names = "--url",
            paramLabel = "JDBC_URL",
            description =
                    "The inbox's database, and again for each of the tenants'. Default: DEDUP_URL, with spaces between them.")
    private List<String> urls = new ArrayList<>();

    @Option(names = "--user", description = "Default: DEDUP_USER. The password is read from DEDUP_PASSWORD.")
    private @Nullable String user;

    @Option(
            names = "--schema",
            description =
                    "The tables' schema, as in dedup.jdbc.schema. Default: DEDUP_SCHEMA, or the connection's own.")
    private @Nullable String schema;

    @Option(names = "--json", description = "Prints JSON, for scripts.")
    boolean json;

    Terminal terminal() {
        return dedup.terminal();
    }

    final @Nullable String schema() {
        return schema != null ? schema : dedup.environment().get("DEDUP_SCHEMA");
    }

    final List<String> urls() {
        List<String> all = !urls.isEmpty()
                ? urls
                : Stream.of(dedup.environment()
                                .getOrDefault("DEDUP_URL", "")
                                .strip()
                                .split("\\s+(?=jdbc:)", -1))
                        .filter(url -> !url.isEmpty())
                        .toList();
        Assert.notEmpty(all, "Say where the database is, with --url or DEDUP_URL");
        return all.stream().distinct().toList();
    }

    /** Returns a URL's place among them, and its part without a user or a password. */
    final String address(String url) {
        return "URL " + (urls().indexOf(url) + 1) + " ("
                + url.replaceAll("[?;].*", "").replaceAll(".*(@|//)", "").replaceAll("\\(.*", "") + ")";
    }

    /** No message quotes the URL, which may hold a password. */
    final HikariDataSource connect(String address) throws SQLException {
        Assert.isTrue(address != null, "Say where the database is, with --url or DEDUP_URL");
        Assert.isTrue(
                DriverManager.drivers().anyMatch(driver -> accepts(driver, address)),
                "The URL is not of the form jdbc:postgresql://HOST:PORT/DATABASE, nor one for mariadb or mysql");
        HikariConfig pool = new HikariConfig();
        pool.setJdbcUrl(address);
        pool.setUsername(user != null ? user : dedup.environment().get("DEDUP_USER"));
        pool.setPassword(dedup.environment().get("DEDUP_PASSWORD"));
        pool.setMaximumPoolSize(8);
        pool.setMinimumIdle(1);
        pool.setConnectionTimeout(10_000);
        try {
            return new HikariDataSource(pool);
        } catch (RuntimeException e) {
            String cause = String.valueOf(requireNonNullElse(e.getCause(), e).getMessage());
            throw new SQLException("Cannot connect to the database: " + cause.replace(address, "the URL"), e);
        }
    }

    private static boolean accepts(Driver driver, String address) {
        try {
            return driver.acceptsURL(address);
        } catch (SQLException malformed) {
            return false;
        }
    }

    int print(Object forScripts, Runnable forPeople, boolean done) {
        if (json) {
            terminal().json(forScripts);
        } else {
            forPeople.run();
        }
        return done ? Invocation.DONE : Invocation.NOT_DONE;
    }
}
