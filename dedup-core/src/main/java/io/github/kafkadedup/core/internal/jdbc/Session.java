package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.InboxException;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collection;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.RowMapper;
import org.springframework.jdbc.core.RowMapperResultSetExtractor;
import org.springframework.jdbc.support.SQLExceptionSubclassTranslator;
import org.springframework.transaction.TransactionSystemException;
import org.springframework.transaction.UnexpectedRollbackException;

/** Runs the library's {@link Statements} within a time limit, and says what their errors mean. */
public final class Session {
    /** From 1,000 values on, MariaDB turns a list into a join. */
    public static final int LONGEST_LIST = 900;

    private static final int USUAL_SECONDS = 20;

    private final @Nullable Connection connection;
    private final Database database;
    private final int timeoutSeconds;
    private final boolean commits;

    private interface Execution<T> {
        /** Executes the statement, unless that is done and its result is the current one. */
        T of(PreparedStatement statement, boolean executed) throws SQLException;
    }

    /** Without a connection, each statement borrows one and commits by itself. */
    public Session(@Nullable Connection connection, Database database) {
        this(connection, database, USUAL_SECONDS, false);
    }

    private Session(@Nullable Connection connection, Database database, int timeoutSeconds, boolean commits) {
        this.commits = commits;
        this.connection = connection;
        this.database = database;
        this.timeoutSeconds = timeoutSeconds;
    }

    public Session waitingAtMost(int seconds) {
        return new Session(connection, database, seconds, commits);
    }

    /** Returns a session for one update of one row, which also commits. It needs a dialect that can. */
    public Session committing() {
        return new Session(connection, database, timeoutSeconds, true);
    }

    @SuppressWarnings("ReferenceEquality")
    public boolean sharesConnectionWith(Session other) {
        return connection == other.connection;
    }

    public Dialect dialect() {
        return database.dialect();
    }

    public int update(String sql, @Nullable Object... arguments) {
        return commits ? updateAndCommit(sql, arguments) : execute(sql, null, arguments, this::countChanged);
    }

    /** When its time is over the connection is cut. A commit that was cancelled could count without having reached the standby. */
    private int updateAndCommit(String sql, @Nullable Object[] arguments) {
        Connection own = requireNonNull(connection);
        try (PreparedStatement statement = database.statements().prepareWithCommit(own, sql, arguments);
                StatementWatchdog.Watch watch = StatementWatchdog.watch(null, own, timeoutSeconds, () -> {})) {
            statement.execute();
            return 1;
        } catch (SQLException e) {
            // The commit also checks the application's deferred constraints, so the error need not be the inbox's.
            throw Dialects.classify(e) == SqlError.TRANSACTION_ABORTED
                    ? aborted()
                    : requireNonNullElseGet(
                            new SQLExceptionSubclassTranslator().translate("JDBC commit", null, e),
                            () -> new TransactionSystemException("JDBC commit failed", e));
        }
    }

    /** Runs a statement for each row of arguments, in one round trip, and tells of each whether it has changed a row. */
    public List<Boolean> updateEach(String sql, List<@Nullable Object[]> rows) {
        if (rows.size() <= 1) {
            return rows.stream().map(row -> update(sql, row) == 1).toList();
        }
        Connection own = requireNonNull(connection);
        try (PreparedStatement statement = database.statements().prepareBatch(own, sql, rows);
                StatementWatchdog.Watch watch =
                        dialect().limitTime(statement, own, timeoutSeconds, database::noteDroppedCancel)) {
            int[] counts = statement.executeBatch();
            // A driver that is set to rewrite batches gives no counts. The caller then writes fewer rows at a time.
            LostRace.unless(IntStream.of(counts).allMatch(count -> count >= 0));
            return IntStream.of(counts).mapToObj(count -> count == 1).toList();
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    /** Updates by key in a table that is often empty, and may let its transaction's commit return before it is on disk. */
    public int updateLazily(String sql, @Nullable Object... arguments) {
        return execute(sql, dialect().lazily(sql), arguments, this::countChanged);
    }

    private int countChanged(PreparedStatement statement, boolean executed) throws SQLException {
        int changed = executed ? statement.getUpdateCount() : statement.executeUpdate();
        dialect().requireDurable(statement::getWarnings);
        return changed;
    }

    /** Deletes by the first column of the primary key, from a small table that others are inserting into. */
    public void deleteByKey(String table, String column, List<?> keys) {
        for (int from = 0; from < keys.size(); from += LONGEST_LIST) {
            List<?> some = keys.subList(from, Math.min(keys.size(), from + LONGEST_LIST));
            String own = dialect().deleteByKey(table, column, some.size());
            if (own != null) {
                update(own, some.toArray());
            } else {
                update("DELETE FROM " + table + " WHERE " + column + " IN (?)", some);
            }
        }
    }

    public <T> List<T> query(String sql, RowMapper<T> mapper, @Nullable Object... arguments) {
        return query(sql, null, mapper, arguments);
    }

    private <T> List<T> query(String sql, @Nullable String script, RowMapper<T> mapper, @Nullable Object[] arguments) {
        return execute(sql, script, arguments, (statement, executed) -> {
            try (ResultSet rows = executed ? statement.getResultSet() : statement.executeQuery()) {
                return new RowMapperResultSetExtractor<>(mapper).extractData(rows);
            }
        });
    }

    /** Reads many rows by their primary keys. */
    public <T> List<T> queryByKeys(String sql, RowMapper<T> mapper, Collection<?> keys) {
        // A setting would last for the rest of a transaction that is not this statement's own.
        return query(
                sql, connection == null && keys.size() > 1 ? dialect().byIndex(sql) : null, mapper, new Object[] {keys
                });
    }

    public <T> T one(String sql, RowMapper<T> mapper, @Nullable Object... arguments) {
        return query(sql, mapper, arguments).get(0);
    }

    public long number(String sql, @Nullable Object... arguments) {
        return one(sql, (row, n) -> row.getLong(1), arguments);
    }

    public static UUID hash(@Nullable Object column) {
        if (column instanceof byte[] bytes) {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            return new UUID(buffer.getLong(), buffer.getLong());
        }
        return (UUID) requireNonNull(column);
    }

    /** If there is a script, that runs instead. The statement is its second. */
    private <T> T execute(String sql, @Nullable String given, @Nullable Object[] arguments, Execution<T> execution) {
        if (connection == null) {
            return database.borrow(
                    false, own -> own.waitingAtMost(timeoutSeconds).execute(sql, given, arguments, execution));
        }
        boolean serverLimits = timeoutSeconds < USUAL_SECONDS && database.dropsCancelRequests();
        String script = serverLimits ? dialect().withLockTimeout(sql, timeoutSeconds) : given;
        try (PreparedStatement statement = database.statements()
                        .prepare(
                                connection,
                                requireNonNullElse(script, sql),
                                arguments,
                                given != null && !serverLimits);
                StatementWatchdog.Watch watch =
                        dialect().limitTime(statement, connection, timeoutSeconds, database::noteDroppedCancel)) {
            if (script != null) {
                statement.execute();
                statement.getMoreResults();
            }
            return execution.of(statement, script != null);
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    /** Tells whether an SQL error has ended the transaction, or returns null if only a statement can tell. */
    public @Nullable Boolean hasAborted() {
        try {
            return dialect().hasAborted(requireNonNull(connection));
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    /** Ends the transaction from another thread, and takes the connection away from its owner. */
    public void abort() {
        try (Connection owned = requireNonNull(connection)) {
            owned.abort(Runnable::run);
        } catch (SQLException alreadyBroken) {
            // A pool that fails to reset the connection drops it.
        }
    }

    public void setSavepoint() {
        update("SAVEPOINT dedup_start");
    }

    /** Throws if the transaction has ended since the savepoint was set. */
    public void releaseSavepoint() {
        update("RELEASE SAVEPOINT dedup_start");
    }

    public static RuntimeException aborted() {
        return new UnexpectedRollbackException(
                "The database rolled the transaction back after an SQL error, which the listener caught and ignored");
    }

    private static RuntimeException translate(SQLException e) {
        return switch (Dialects.classify(e)) {
            case TRANSACTION_ABORTED -> aborted();
            // Only our own statements come through here, so a duplicate is never a business table's.
            case DUPLICATE_KEY -> new LostRace();
            default -> new InboxException(e);
        };
    }
}
