package io.github.kafkadedup.core;

import static java.util.stream.Collectors.joining;

import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.springframework.util.Assert;

/** The library's tables: their scripts, the version that a database has, and the way to the current one. */
public final class Schema {
    /** The version that this release needs. A database of a later version serves as well. */
    public static final int VERSION = 2;

    private Schema() {}

    /** Returns the DDL for {@code postgresql}, {@code mysql}, {@code mariadb} or {@code h2}. */
    public static String ddl(String product) {
        return ddl(product, 0);
    }

    /** Returns the scripts that a database of the given version still lacks. */
    public static String ddl(String product, int version) {
        Assert.isTrue(version >= 0, "A schema version cannot be negative");
        Dialect dialect = Dialect.of(product);
        return IntStream.rangeClosed(version + 1, VERSION)
                .mapToObj(missing -> Migration.script(dialect, missing))
                .collect(joining("\n"));
    }

    /** Returns the database's version, or 0 if it lacks the tables. */
    public static int version(DataSource dataSource) {
        return new Migration(new Database(dataSource)).version();
    }

    /** Creates the tables, or brings them up to date. Any number of instances may do so at once. */
    public static void create(DataSource dataSource) {
        prepare(new Database(dataSource), DedupSettings.InitializeSchema.ALWAYS);
    }

    static void prepare(Database database, DedupSettings.InitializeSchema when) {
        Migration migration = new Migration(database);
        if (when == DedupSettings.InitializeSchema.ALWAYS
                || (when == DedupSettings.InitializeSchema.EMBEDDED && database.dialect() == Dialect.H2)) {
            migration.run();
        }
        int version = migration.version();
        if (version < VERSION) {
            throw new IllegalStateException((version == 0
                            ? "The table " + migration.missingTable() + " is missing."
                            : "The tables are of version " + version + ", and this release needs version " + VERSION
                                    + ".")
                    + " Set dedup.jdbc.initialize-schema to always, type dedup schema --create, or run "
                    + IntStream.rangeClosed(version + 1, VERSION)
                            .mapToObj(missing -> Migration.path(database.dialect(), missing))
                            .collect(joining(" and "))
                    + " from the dedup-core jar as a migration");
        }
        if (database.dialect() == Dialect.POSTGRESQL) {
            requireUnicode(database);
        }
    }

    /** A key that the database cannot spell would stall its partition. */
    private static void requireUnicode(Database database) {
        String encoding = database.run(session -> session.query("SHOW server_encoding", (row, n) -> row.getString(1)))
                .get(0);
        Assert.state(
                encoding.equals("UTF8") || encoding.equals("SQL_ASCII"),
                "The inbox needs a database in UTF8, but this one is in " + encoding);
    }
}
