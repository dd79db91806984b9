package io.github.kafkadedup.core.internal.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.io.ClassPathResource;
import org.springframework.util.Assert;

/**
 * Runs the scripts that a database lacks. Every statement may run twice, so instances that start together need no
 * lock, and one that dies half way leaves nothing to repair.
 */
public record Migration(Database database) {
    public static final int LATEST = 3;

    private static final Logger LOG = LoggerFactory.getLogger(Migration.class);
    private static final List<String> FIRST_TABLES =
            List.of("dedup_scope", "dedup_inbox", "dedup_lease", "dedup_case", "dedup_case_event");
    private static final int TRIES = 12;

    static String path(Dialect dialect, int version) {
        return "io/github/kafkadedup/schema/" + dialect.name() + "/V" + version + "__dedup.sql";
    }

    public static String script(Dialect dialect, int version) {
        try {
            return new ClassPathResource(path(dialect, version), Migration.class.getClassLoader())
                    .getContentAsString(UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Empty tables in a newly named schema would forget every key that the old ones have. */
    public void prepareAtStartUp(boolean mayMigrate) {
        String schema = database.tableNames().schema();
        Assert.state(
                !mayMigrate
                        || schema == null
                        || version() > 0
                        || new Migration(Database.open(database.dataSource(), null, new Scheduler())).version() == 0,
                () -> "The schema " + schema
                        + " has no inbox, but the connection's own schema has one, whose keys new tables would not know."
                        + " Move the tables there or, if they are another application's, type dedup schema --create --schema "
                        + schema);
        List<String> elsewhere =
                mayMigrate && database.name() == null && version() == 0 ? schemasWithAnInbox() : List.of();
        if (!elsewhere.isEmpty()) {
            LOG.warn(
                    "An empty inbox is being created, although {} has one. If that is this application's, set dedup.jdbc.schema to it",
                    elsewhere);
        }
        prepare(mayMigrate);
    }

    /** Brings the tables up to date if it may, and otherwise refuses a database that lacks a script. */
    public void prepare(boolean mayMigrate) {
        if (mayMigrate) {
            run();
        }
        int version = version();
        if (version == 0 && database.name() == null) {
            refuseIfElsewhere();
        }
        if (version < LATEST) {
            String scripts = IntStream.rangeClosed(version + 1, LATEST)
                    .mapToObj(missing -> path(database.dialect(), missing))
                    .collect(joining(" and "));
            throw new IllegalStateException((version == 0
                            ? "The table " + missingTable() + " is missing."
                            : "The tables are of version " + version + ", and this release needs version " + LATEST
                                    + ".")
                    + " Set dedup.jdbc.initialize-schema to always, type dedup schema --create, or run " + scripts
                    + " from the dedup-core jar as a migration");
        }
        database.dialect().check(database::text);
    }

    private List<String> schemasWithAnInbox() {
        // The name is a parameter, so that no schema is put in front of it.
        return new Session(null, database)
                .query(
                        "SELECT table_schema FROM information_schema.tables WHERE table_name IN (?, ?) ORDER BY 1 LIMIT 5",
                        (row, n) -> Text.line(row.getString(1), 80),
                        "dedup_inbox",
                        "DEDUP_INBOX");
    }

    /** Tells whether the session's own schema has an inbox that is not this one. */
    public boolean isInOtherInbox(Session session) {
        String schema = session.texts(database.dialect().currentSchema()).get(0);
        return schema != null
                && !schema.equals(database.text(database.dialect().currentSchema()))
                && !schema.equals(database.tableNames().schema())
                && 0
                        < new Session(null, database)
                                .number(
                                        "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
                                        schema,
                                        "dedup_inbox");
    }

    private void refuseIfElsewhere() {
        List<String> schemas = schemasWithAnInbox();
        Assert.state(
                schemas.isEmpty() || exists("dedup_inbox"),
                () -> "The tables are not in "
                        + Optional.ofNullable(database.tableNames().schema())
                                .map(name -> "the schema " + name)
                                .orElse("the connection's own schema")
                        + ", but in " + String.join(" and in ", schemas)
                        + ". Name the schema with dedup.jdbc.schema or, on the command line, with --schema."
                        + " If those tables are another application's, see \"A schema of their own\" in the manual");
    }

    private boolean lacksSchema(String schema) {
        return 0
                == new Session(null, database)
                        .number("SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?", schema);
    }

    /** Version 1 recorded no number, and is known by its tables. */
    public int version() {
        if (missingTable() != null) {
            return 0;
        }
        return exists("dedup_schema")
                ? Integer.parseInt(database.text("SELECT COALESCE(MAX(version), 1) FROM dedup_schema"))
                : 1;
    }

    private @Nullable String missingTable() {
        return FIRST_TABLES.stream().filter(table -> !exists(table)).findFirst().orElse(null);
    }

    private boolean exists(String table) {
        try {
            database.text("SELECT COUNT(*) FROM " + table + " WHERE 1 = 0");
            return true;
        } catch (InboxException e) {
            if (Trouble.lacksTable(e)) {
                return false;
            }
            throw e;
        }
    }

    private void run() {
        String schema = database.tableNames().schema();
        // Even with IF NOT EXISTS, the statement needs a permission that the schema's owner may lack.
        if (schema != null && version() == 0 && lacksSchema(schema)) {
            execute(List.of(database.tableNames().createSchema()), 1);
        }
        for (int next = version() + 1; next <= LATEST; next++) {
            // The SET statements bound the waits of migration tools. Here each statement has a time limit of its own.
            // And a column that exists is no error here, so MySQL's look in front of an ALTER is left out.
            List<String> statements = Stream.of(script(database.dialect(), next)
                            .replaceAll("--.*", "")
                            .replaceAll("SET @[^;]*'(ALTER [^']*)'\\);\\s*PREPARE[^;]*; EXECUTE[^;]*", "$1")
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
            LOG.info("The tables{} are now of version {}", database.where(), next);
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
                database.borrow(
                        true,
                        session -> statements.stream()
                                .map(session.waitingAtMost(seconds)::update)
                                .toList());
                return;
            } catch (LostRace | InboxException e) {
                List<SqlError> errors = Trouble.errors(e);
                if (errors.contains(SqlError.COLUMN_EXISTS) || version() >= version) {
                    return;
                }
                // Even with IF NOT EXISTS, PostgreSQL and H2 refuse the slower of two instances.
                boolean raced = e instanceof LostRace || errors.contains(SqlError.TABLE_EXISTS);
                boolean busy = !raced && (Trouble.of(e).isBusy() || errors.contains(SqlError.OUTAGE));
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
