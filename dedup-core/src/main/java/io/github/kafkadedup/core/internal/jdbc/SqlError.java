package io.github.kafkadedup.core.internal.jdbc;

/** What a database's error means, whatever its code is there. */
enum SqlError {
    DUPLICATE_KEY,
    /** An earlier error has rolled the transaction back. */
    TRANSACTION_ABORTED,
    DEADLOCK,
    /** Another transaction has the row, or has changed it under our snapshot. */
    CONTENTION,
    STATEMENT_TIMEOUT,
    /** The connection is lost, or the server is out of resources, stopping, or read-only after a failover. */
    OUTAGE,
    NO_SUCH_TABLE,
    /** Another instance has just made this table or index. */
    TABLE_EXISTS,
    COLUMN_EXISTS,
    OTHER
}
