package io.github.kafkadedup.core;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Dialect;
import io.github.kafkadedup.core.internal.jdbc.Dialects;
import io.github.kafkadedup.core.internal.jdbc.Migration;
import io.github.kafkadedup.core.internal.jdbc.TableNames;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** The library's tables: their scripts, the version that a database has, and the way to the current one. */
public final class Schema {
    /** The version that this release needs. A database of a later version serves as well. */
    public static final int VERSION = Migration.LATEST;

    private Schema() {}

    /** Returns the DDL for {@code postgresql}, {@code mysql}, {@code mariadb} or {@code h2}. */
    public static String ddl(String product) {
        return ddl(product, 0);
    }

    /** Returns the scripts that a database of the given version still lacks. */
    public static String ddl(String product, int version) {
        return ddl(product, version, null);
    }

    /** As {@link #ddl(String, int)}, for tables in the given schema, or with null in the connection's own. */
    public static String ddl(String product, int version, @Nullable String schema) {
        Assert.isTrue(version >= 0, "A schema version cannot be negative");
        Dialect dialect = Dialects.of(product);
        TableNames names = new TableNames(dialect, schema);
        String scripts = IntStream.rangeClosed(version + 1, VERSION)
                .mapToObj(missing -> names.qualify(Migration.script(dialect, missing)))
                .collect(joining("\n"));
        return version > 0 || names.createSchema().isEmpty() ? scripts : names.createSchema() + ";\n\n" + scripts;
    }

    /** Returns the database's version, or 0 if it lacks the tables. */
    public static int version(DataSource dataSource) {
        return version(dataSource, null);
    }

    /** As {@link #version(DataSource)}, for tables in the given schema, or with null in the connection's own. */
    public static int version(DataSource dataSource, @Nullable String schema) {
        return new Migration(Database.open(dataSource, schema, new Scheduler())).version();
    }

    /** Creates the tables, or brings them up to date. Any number of instances may do so at once. */
    public static void create(DataSource dataSource) {
        create(dataSource, null);
    }

    /** As {@link #create(DataSource)}, in the given schema, which it creates too, or with null in the connection's own. */
    public static void create(DataSource dataSource, @Nullable String schema) {
        new Migration(Database.open(dataSource, schema, new Scheduler())).prepare(true);
    }
}
