package io.github.kafkadedup.core;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Dialect;
import io.github.kafkadedup.core.internal.jdbc.Dialects;
import io.github.kafkadedup.core.internal.jdbc.Migration;
import java.util.stream.IntStream;
import javax.sql.DataSource;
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
        Assert.isTrue(version >= 0, "A schema version cannot be negative");
        Dialect dialect = Dialects.of(product);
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
        new Migration(new Database(dataSource)).prepare(true);
    }
}
