package io.github.kafkadedup.core.internal.jdbc;

import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.UUID;

/** MySQL and MariaDB, on InnoDB. */
final class MySqlDialect implements Dialect {
    @Override
    public String name() {
        return "mysql";
    }

    @Override
    public boolean serves(String product) {
        return product.matches("mysql|mariadb");
    }

    @Override
    public String now() {
        return "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000)";
    }

    @Override
    public SqlError classify(SQLException error) {
        return switch (error.getErrorCode()) {
            case 1062 -> SqlError.DUPLICATE_KEY;

            case 1213 -> SqlError.DEADLOCK;
            // A row changed under a snapshot, a lock time-out, a replication group's rollback, NOWAIT.
            case 1020, 1205, 3101, 3572 -> SqlError.CONTENTION;
            // The driver's time-out kills the statement, and may learn that it has only after the statement's own
            // error.
            case 1317 -> SqlError.STATEMENT_TIMEOUT;
            // Read-only after a failover, killed, or closed for being idle.
            case 1836, 1927, 4031 -> SqlError.OUTAGE;
            // MySQL has a code of its own for a missing schema.
            case 1146, 1049 -> SqlError.NO_SUCH_TABLE;
            case 1060 -> SqlError.COLUMN_EXISTS;
            default -> SqlError.OTHER;
        };
    }

    @Override
    public String quote(String name) {
        return '`' + name.replace("`", "``") + '`';
    }

    @Override
    public String limit(String rows, int skipped) {
        return "LIMIT " + rows + " OFFSET " + skipped;
    }

    @Override
    public String currentSchema() {
        return "SELECT DATABASE()";
    }

    @Override
    public Object toColumn(UUID hash) {
        return ByteBuffer.allocate(16)
                .putLong(hash.getMostSignificantBits())
                .putLong(hash.getLeastSignificantBits())
                .array();
    }

    @Override
    public StatementWatchdog.Watch limitTime(
            Statement statement, Connection connection, int seconds, StatementWatchdog watchdog) throws SQLException {
        statement.setQueryTimeout(seconds);
        return watchdog.watch(null, connection, seconds);
    }

    /** MariaDB's driver sends a batch of INSERTs in a form that has no SELECT. */
    @Override
    public boolean unitesLockingSelects() {
        return true;
    }

    /** With most of a table's keys in an IN list it is scanned despite any hint, and the scan waits for uncommitted rows. */
    @Override
    public String byKey(String table, String column, List<?> keys) {
        // A server that prepares the statement would take a bare parameter for text.
        String key = keys.get(0) instanceof UUID ? "CAST(? AS BINARY(16))" : "CAST(? AS SIGNED)";
        return "(SELECT %s AS k%s) given STRAIGHT_JOIN %s t FORCE INDEX (PRIMARY) ON t.%s = given.k"
                .formatted(key, (" UNION ALL SELECT " + key).repeat(keys.size() - 1), table, column);
    }

    @Override
    public String skippingExisting(String insert) {
        return insert.replaceFirst("INSERT", "INSERT IGNORE");
    }
}
