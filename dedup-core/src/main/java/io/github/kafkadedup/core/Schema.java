package io.github.kafkadedup.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.ClassPathResource;
import org.springframework.core.io.Resource;
import org.springframework.jdbc.datasource.init.ScriptException;
import org.springframework.jdbc.datasource.init.ScriptUtils;
import org.springframework.util.Assert;

/** The library's tables: their DDL, and the start-up check that they exist. */
public final class Schema {
    private static final String FOLDER = "io/github/kafkadedup/schema/";
    private static final List<String> TABLES =
            List.of("dedup_scope", "dedup_inbox", "dedup_lease", "dedup_case", "dedup_case_event");
    private static final int TRIES = 5;

    private Schema() {}

    /** Returns the DDL for {@code postgresql}, {@code mysql}, {@code mariadb} or {@code h2}. */
    public static String ddl(String product) {
        try {
            return script(Dialect.of(product)).getContentAsString(UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Creates the tables that are missing. Any number of instances may do so at once. */
    public static void create(DataSource dataSource) {
        prepare(new Database(dataSource), DedupSettings.InitializeSchema.ALWAYS);
    }

    static void prepare(Database database, DedupSettings.InitializeSchema when) {
        boolean create = when == DedupSettings.InitializeSchema.ALWAYS
                || (when == DedupSettings.InitializeSchema.EMBEDDED && database.dialect() == Dialect.H2);
        // Even with IF NOT EXISTS, PostgreSQL refuses the slower of two instances that start together.
        for (int tried = 1; create && missingTable(database) != null; tried++) {
            try {
                database.inTransaction(
                        session -> ScriptUtils.executeSqlScript(session.connection(), script(database.dialect())));
                break;
            } catch (ScriptException e) {
                if (tried == TRIES) {
                    throw e;
                }
            }
        }
        String missing = missingTable(database);
        if (missing != null) {
            throw new IllegalStateException("The table " + missing + " is missing. Set dedup.jdbc.initialize-schema to"
                    + " always, or run " + path(database.dialect()) + " from the dedup-core jar as a migration");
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

    private static @Nullable String missingTable(Database database) {
        for (String table : TABLES) {
            try {
                database.run(session -> session.number("SELECT COUNT(*) FROM " + table + " WHERE 1 = 0"));
            } catch (InboxException e) {
                if (e.getCause() instanceof SQLException sql
                        && String.valueOf(sql.getSQLState()).matches("42P01|42S0.")) {
                    return table;
                }
                throw e;
            }
        }
        return null;
    }

    private static String path(Dialect dialect) {
        return FOLDER + dialect.name().toLowerCase(Locale.ROOT) + "/V1__dedup.sql";
    }

    private static Resource script(Dialect dialect) {
        return new ClassPathResource(path(dialect), Schema.class.getClassLoader());
    }
}
