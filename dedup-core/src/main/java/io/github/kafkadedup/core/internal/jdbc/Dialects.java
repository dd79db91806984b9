package io.github.kafkadedup.core.internal.jdbc;

import java.sql.SQLException;
import java.sql.SQLRecoverableException;
import java.sql.SQLTimeoutException;
import java.sql.SQLTransientConnectionException;
import java.util.List;
import java.util.Locale;

/** The databases that the inbox runs on. */
public final class Dialects {
    private static final List<Dialect> ALL = List.of(new PostgresDialect(), new MySqlDialect(), new H2Dialect());

    private Dialects() {}

    public static Dialect of(String product) {
        return ALL.stream()
                .filter(dialect -> dialect.serves(product.toLowerCase(Locale.ROOT)))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException(
                        "The inbox runs on PostgreSQL, MySQL, MariaDB and H2, but not on " + product));
    }

    /** Asks every dialect, since a listener may also use a database of another kind than the inbox's. */
    static SqlError classify(SQLException error) {
        return ALL.stream()
                .map(dialect -> dialect.classify(error))
                .filter(known -> known != SqlError.OTHER)
                .findFirst()
                .orElseGet(() -> byTheStandard(error));
    }

    private static SqlError byTheStandard(SQLException error) {
        String state = String.valueOf(error.getSQLState());
        if (state.matches("08...|25006")
                || error instanceof SQLTransientConnectionException
                || error instanceof SQLRecoverableException) {
            return SqlError.OUTAGE;
        }
        return switch (state) {
            case "23505" -> SqlError.DUPLICATE_KEY;
            case "40001" -> SqlError.DEADLOCK;
            default -> error instanceof SQLTimeoutException ? SqlError.STATEMENT_TIMEOUT : SqlError.OTHER;
        };
    }
}
