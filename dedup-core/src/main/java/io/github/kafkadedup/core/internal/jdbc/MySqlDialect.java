package io.github.kafkadedup.core.internal.jdbc;

import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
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
            // Our savepoint is gone.
            case 1305 -> SqlError.TRANSACTION_ABORTED;
            case 1213 -> SqlError.DEADLOCK;
            // A row changed under a snapshot, a lock time-out, a replication group's rollback, NOWAIT.
            case 1020, 1205, 3101, 3572 -> SqlError.CONTENTION;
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
        return '`' + name + '`';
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
            Statement statement, Connection connection, int seconds, Runnable cancelIgnored) throws SQLException {
        statement.setQueryTimeout(seconds);
        return StatementWatchdog.watch(null, connection, seconds, () -> {});
    }

    /** MariaDB's driver sends a batch of INSERTs in a form that has no SELECT. */
    @Override
    public boolean unitesLockingSelects() {
        return true;
    }

    @Override
    public boolean restartsAfterDeadlock() {
        return true;
    }

    /** With most of a table's keys in an IN list it is scanned despite any hint, and the scan waits for uncommitted rows. */
    @Override
    public String deleteByKey(String table, String column, int values) {
        return "DELETE t FROM (SELECT ? AS k%s) given STRAIGHT_JOIN %s t FORCE INDEX (PRIMARY) ON t.%s = given.k"
                .formatted(" UNION ALL SELECT ?".repeat(values - 1), table, column);
    }
}
