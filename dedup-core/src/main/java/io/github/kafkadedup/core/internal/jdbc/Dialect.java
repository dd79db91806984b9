package io.github.kafkadedup.core.internal.jdbc;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.List;
import java.util.UUID;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * All that differs between databases. The defaults are those of standard SQL. To add a database, implement this, list
 * it in {@link Dialects}, put its scripts into the folder of its {@link #name}, and run the contract suite on it.
 */
public interface Dialect {
    String name();

    /** Takes the product's name in lower case, as its driver reports it. */
    default boolean serves(String product) {
        return name().equals(product);
    }

    /** Returns an expression for the database's clock in milliseconds since 1970, whatever the session's time zone. */
    String now();

    /** Knows errors by their codes, never by their text, which may be in any language. */
    SqlError classify(SQLException error);

    /** Takes a name that has no quotes in it. */
    default String quote(String name) {
        return '"' + name + '"';
    }

    default Object toColumn(UUID hash) {
        return hash;
    }

    /** Tells whether a list can be one array parameter, which keeps a statement's text the same for any length. */
    default boolean hasArrays() {
        return false;
    }

    /** For {@link Session#queryByKeys}: returns statements of which the second is the given one, or null to run it as it is. */
    default @Nullable String byIndex(String sql) {
        return null;
    }

    default void prepareForArrays(PreparedStatement statement) throws SQLException {}

    /** Bounds a statement that is about to run. The callback is for a cancel request that had no effect. */
    default StatementWatchdog.@Nullable Watch limitTime(
            Statement statement, Connection connection, int seconds, Runnable cancelIgnored) throws SQLException {
        return null;
    }

    /** For a dialect that can report an ignored cancel: returns statements of which the second is the given one. */
    default String withLockTimeout(String sql, int seconds) {
        throw new UnsupportedOperationException();
    }

    /** Throws if the statement or connection has just been told of a commit that a failover could forget. */
    default void requireDurable(Warnings warnings) throws SQLException {}

    /** Returns a statement that makes its transaction's commit wait for the disk, or null where all commits do. */
    default @Nullable String durableCommit(UnaryOperator<String> query) {
        return null;
    }

    /** For {@link Session#updateLazily}: returns statements of which the second is the given one, or null to run it as it is. */
    default @Nullable String lazily(String sql) {
        return null;
    }

    /** Tells whether an error has ended the connection's transaction, or returns null if only a statement can tell. */
    default @Nullable Boolean hasAborted(Connection connection) throws SQLException {
        return null;
    }

    /** Tells whether several locking SELECTs go into one INSERT as a union, because a batch of such statements would not work. */
    default boolean unitesLockingSelects() {
        return false;
    }

    /** Tells whether {@link #withCommit} works. */
    default boolean canCommitWithStatement() {
        return false;
    }

    /**
     * Returns statements for one round trip, which write one row and commit. They fail, and do not commit, if the given one
     * writes no row.
     */
    default String withCommit(String sql) {
        throw new UnsupportedOperationException();
    }

    /** Tells whether a transaction that a deadlock has rolled back silently begins anew. */
    default boolean restartsAfterDeadlock() {
        return false;
    }

    /**
     * Returns a DELETE with a parameter for each value of the primary key's first column, or null where one with {@code
     * IN} locks no other rows either.
     */
    default @Nullable String deleteByKey(String table, String column, int values) {
        return null;
    }

    /**
     * Returns one transaction's statements that free the space of a table's deleted rows, or none where the database does
     * that soon by itself.
     */
    default List<String> compaction(String table) {
        return List.of();
    }

    /** Refuses, at start-up, a database that the inbox cannot work in. */
    default void check(UnaryOperator<String> query) {}

    /** Asked only where it is needed, since some drivers make a round trip for it. */
    interface Warnings {
        @Nullable
        SQLWarning get() throws SQLException;
    }
}
