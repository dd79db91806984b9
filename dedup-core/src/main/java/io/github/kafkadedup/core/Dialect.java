package io.github.kafkadedup.core;

import java.nio.ByteBuffer;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Locale;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The little that differs between the databases. All other SQL is the same for each. */
enum Dialect {
    POSTGRESQL("CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)"),
    MYSQL("(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000)"),
    H2("CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) * 1000 AS BIGINT)");

    private final String now;

    Dialect(String now) {
        this.now = now;
    }

    static Dialect of(String product) {
        return switch (product.toLowerCase(Locale.ROOT)) {
            case "postgresql" -> POSTGRESQL;
            case "mysql", "mariadb" -> MYSQL;
            case "h2" -> H2;
            default ->
                throw new IllegalArgumentException(
                        "The inbox runs on PostgreSQL, MySQL, MariaDB and H2, but not on " + product);
        };
    }

    /** Returns the database's clock in milliseconds since 1970, whatever the session's time zone. */
    String now() {
        return now;
    }

    /** One array parameter keeps a statement's text, and so its plan, the same for lists of any length. */
    boolean hasArrays() {
        return this == POSTGRESQL;
    }

    Object toColumn(UUID hash) {
        return this != MYSQL
                ? hash
                : ByteBuffer.allocate(16)
                        .putLong(hash.getMostSignificantBits())
                        .putLong(hash.getLeastSignificantBits())
                        .array();
    }

    static @Nullable UUID hash(ResultSet row, String column) throws SQLException {
        return hash(row.getObject(column));
    }

    static @Nullable UUID hash(@Nullable Object value) {
        if (value instanceof byte[] bytes) {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            return new UUID(buffer.getLong(), buffer.getLong());
        }
        return (UUID) value;
    }
}
