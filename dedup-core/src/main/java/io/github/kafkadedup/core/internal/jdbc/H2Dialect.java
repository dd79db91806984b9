package io.github.kafkadedup.core.internal.jdbc;

import java.sql.SQLException;
import java.util.Locale;

/** H2, for tests and first steps. It bounds its lock waits by itself, and would apply a time-out to the whole connection. */
final class H2Dialect implements Dialect {
    @Override
    public String name() {
        return "h2";
    }

    @Override
    public String now() {
        return "CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) * 1000 AS BIGINT)";
    }

    @Override
    public SqlError classify(SQLException error) {
        return switch (String.valueOf(error.getSQLState())) {
            case "HYT00", "90131" -> SqlError.CONTENTION;
            case "42S02", "42S03", "42S04", "90079" -> SqlError.NO_SUCH_TABLE;
            case "42S01", "42S11" -> SqlError.TABLE_EXISTS;
            case "42S21" -> SqlError.COLUMN_EXISTS;
            default -> SqlError.OTHER;
        };
    }

    /** H2 keeps in upper case what its users write without quotes. */
    @Override
    public String storedName(String name) {
        return name.toUpperCase(Locale.ROOT);
    }

    @Override
    public String currentSchema() {
        return "SELECT CURRENT_SCHEMA";
    }
}
