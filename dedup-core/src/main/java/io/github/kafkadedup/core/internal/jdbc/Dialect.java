package io.github.kafkadedup.core.internal.jdbc;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * All that differs between databases. The defaults are those of standard SQL. To add a database, implement this, list
 * it in {@link Dialects}, put its scripts into the folder of its {@link #name}, and run the contract suite on it.
 */
public interface Dialect {
    /** Returns a query for those of the library's tables that the connection finds in other schemas too, and for each one's schema. */
    default @Nullable String visibleTables() {
        return null;
    }

    /** Returns a query for the connection's role, where work can change that within its transaction. */
    default @Nullable String currentRole() {
        return null;
    }

    /** Returns a query for the schema in which the connection makes a new table. */
    String currentSchema();

    String name();

    /** Takes the product's name in lower case, as its driver reports it. */
    default boolean serves(String product) {
        return name().equals(product);
    }

    /** Returns an expression for the database's clock in milliseconds since 1970, whatever the session's time zone. */
    String now();

    /** Knows errors by their codes, never by their text, which may be in any language. */
    SqlError classify(SQLException error);

    default String quote(String name) {
        return '"' + name.replace("\"", "\"\"") + '"';
    }

    /** Returns the name that the database has for one which its user writes without quotes. */
    default String storedName(String name) {
        return name;
    }

    /** Returns the end of a query that passes over some rows, and gives at most so many: a number, or a parameter. */
    default String limit(String rows, int skipped) {
        return "OFFSET " + skipped + " ROWS FETCH FIRST " + rows + " ROWS ONLY";
    }

    default Object toColumn(UUID hash) {
        return hash;
    }

    /** Returns the test whether a column has one of the values. */
    default Sql among(Collection<?> values) {
        return new Sql("IN (?" + ",?".repeat(values.size() - 1) + ")", new ArrayList<>(values));
    }

    /** Returns the end of an INSERT. Each of the rows fills the parameters of the expressions. */
    default Sql rows(String expressions, List<@Nullable Object[]> rows) {
        return new Sql(
                "VALUES " + String.join(",", Collections.nCopies(rows.size(), "(" + expressions + ")")),
                rows.stream().flatMap(Arrays::stream).toList());
    }

    /** Returns statements for one round trip of which the second is the given one, or null to run it as it is. */
    default @Nullable String framed(String sql, Frame frame) {
        return null;
    }

    /** Called for a statement with a list, unless its frame says that it reads by key. */
    default void prepareForList(PreparedStatement statement) throws SQLException {}

    /** Bounds a statement that is about to run. */
    default StatementWatchdog.@Nullable Watch limitTime(
            Statement statement, Connection connection, int seconds, StatementWatchdog watchdog) throws SQLException {
        return null;
    }

    /** Throws if the statement or connection has just been told of a commit that a failover could forget. */
    default void requireDurable(Warnings warnings) throws SQLException {}

    /** Returns a statement that makes its transaction's commit wait for the disk, or null where all commits do. */
    default @Nullable String durableCommit(UnaryOperator<String> query) {
        return null;
    }

    /** Tells whether several locking SELECTs go into one INSERT as a union, because a batch of such statements would not work. */
    default boolean unitesLockingSelects() {
        return false;
    }

    /** Tells whether a {@link Frame} can commit. */
    default boolean canCommitWithStatement() {
        return false;
    }

    /**
     * Tells whether a transaction ends only in ways that its connection shows. Otherwise an error, or a statement that commits, begins
     * a new one in silence, and only a write from before the work can show that all of the work still stands.
     */
    default boolean showsEachEnd() {
        return false;
    }

    /**
     * Returns a join that gives some rows of a table as {@code t}, with a parameter for each value of the primary key's
     * first column. Returns null where a statement with {@code IN} locks no other rows either.
     */
    default @Nullable String byKey(String table, String column, List<?> keys) {
        return null;
    }

    /** Makes an INSERT pass over the rows that exist, where the database can. */
    default String skippingExisting(String insert) {
        return insert;
    }

    /** Refuses, at start-up, a database that the inbox cannot work in. */
    default void check(UnaryOperator<String> query) {}

    /** A piece of a statement, and the values of its parameters. */
    record Sql(String text, List<@Nullable Object> values) {}

    /** Asked only where it is needed, since some drivers make a round trip for it. */
    interface Warnings {
        @Nullable
        SQLWarning get() throws SQLException;
    }
}
