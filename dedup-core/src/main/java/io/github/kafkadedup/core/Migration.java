package io.github.kafkadedup.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.io.ClassPathResource;

/**
 * Runs the scripts that a database lacks. Every statement may run twice, so instances that start together need no
 * lock, and one that dies half way leaves nothing to repair.
 */
final class Migration {
    private static final Logger LOG = LoggerFactory.getLogger(Migration.class);
    private static final List<String> FIRST_TABLES =
            List.of("dedup_scope", "dedup_inbox", "dedup_lease", "dedup_case", "dedup_case_event");
    private static final int TRIES = 12;
    private static final int DUPLICATE_COLUMN = 1060;

    private final Database database;

    Migration(Database database) {
        this.database = database;
    }

    static String path(Dialect dialect, int version) {
        return "io/github/kafkadedup/schema/" + dialect.name().toLowerCase(Locale.ROOT) + "/V" + version
                + "__dedup.sql";
    }

    static String script(Dialect dialect, int version) {
        try {
            return new ClassPathResource(path(dialect, version), Migration.class.getClassLoader())
                    .getContentAsString(UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Version 1 recorded no number, and is known by its tables. */
    int version() {
        if (missingTable() != null) {
            return 0;
        }
        return exists("dedup_schema")
                ? Math.toIntExact(
                        database.run(session -> session.number("SELECT COALESCE(MAX(version), 1) FROM dedup_schema")))
                : 1;
    }

    @Nullable
    String missingTable() {
        return FIRST_TABLES.stream().filter(table -> !exists(table)).findFirst().orElse(null);
    }

    private boolean exists(String table) {
        try {
            database.run(session -> session.number("SELECT COUNT(*) FROM " + table + " WHERE 1 = 0"));
            return true;
        } catch (InboxException e) {
            if (e.getCause() instanceof SQLException sql
                    && String.valueOf(sql.getSQLState()).matches("42P01|42S0.")) {
                return false;
            }
            throw e;
        }
    }

    void run() {
        for (int next = version() + 1; next <= Schema.VERSION; next++) {
            // The SET statements bound the waits of migration tools. Here each statement has a time limit of its own.
            List<String> statements = Stream.of(script(database.dialect(), next)
                            .replaceAll("--.*", "")
                            .split(";", -1))
                    .map(String::strip)
                    .filter(statement -> !statement.isEmpty() && !statement.startsWith("SET "))
                    .toList();
            // A table that is in use is locked for one statement at a time, so that no listener meets a deadlock.
            for (List<String> together : next == 1
                    ? List.of(statements)
                    : statements.stream().map(List::of).toList()) {
                execute(together, next);
            }
            LOG.info("The tables are now of version {}", next);
        }
    }

    /**
     * An ALTER waits for the transactions that use its table, and new ones wait behind it. So it soon gives up, lets
     * them run, and tries again with a little more patience.
     */
    private void execute(List<String> statements, int version) {
        for (int tried = 1; ; tried++) {
            int seconds = version == 1 ? 20 : 1 + tried / 3;
            try {
                database.inTransaction(session -> statements.forEach(session.waitingAtMost(seconds)::update));
                return;
            } catch (LostRace | InboxException e) {
                SQLException sql = Failures.find(e, SQLException.class);
                if ((sql != null && sql.getErrorCode() == DUPLICATE_COLUMN) || version() >= version) {
                    return;
                }
                boolean busy = Failures.isContention(e) || Failures.isOutage(e);
                // Even with IF NOT EXISTS, PostgreSQL and H2 refuse the slower of two instances.
                boolean raced = sql == null || String.valueOf(sql.getSQLState()).matches("42P07|42710|42S[012]1");
                if (tried == TRIES || !(busy || raced)) {
                    throw new IllegalStateException(
                            path(database.dialect(), version) + " could not be run"
                                    + (busy
                                            ? ", because a long transaction uses a table. End it, and try again"
                                            : ": " + e.getMessage()),
                            e);
                }
                LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(busy ? seconds : 0));
            }
        }
    }
}
