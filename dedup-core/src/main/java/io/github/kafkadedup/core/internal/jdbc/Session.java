package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.InboxException;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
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
    private final Use use;

    private enum Use {
        OWN,
        OF_WORK,
        COMMITS_WORK
    }

    private interface Reading<T> {
        T of(PreparedStatement executed) throws SQLException;
    }

    /** Without a connection, each statement borrows one and commits by itself. */
    public Session(@Nullable Connection connection, Database database) {
        this(connection, database, USUAL_SECONDS, Use.OWN);
    }

    /** Returns one for the transaction that the application's work is in. */
    public static Session ofWork(Connection connection, Database database) {
        return new Session(connection, database, USUAL_SECONDS, Use.OF_WORK);
    }

    private Session(@Nullable Connection connection, Database database, int timeoutSeconds, Use use) {
        this.use = use;
        this.connection = connection;
        this.database = database;
        this.timeoutSeconds = timeoutSeconds;
    }

    public Session waitingAtMost(int seconds) {
        return new Session(connection, database, seconds, use);
    }

    /** Returns a session for one update of one row, which also commits. It needs a dialect that can. */
    public Session committing() {
        return new Session(connection, database, timeoutSeconds, Use.COMMITS_WORK);
    }

    /** Returns null for the main database. */
    public @Nullable String databaseName() {
        return database.name();
    }

    public Dialect dialect() {
        return database.dialect();
    }

    public int update(String sql, @Nullable Object... arguments) {
        return use == Use.COMMITS_WORK
                ? updateAndCommit(sql, arguments)
                : execute(sql, false, arguments, this::countChanged);
    }

    /** Puts the rows in the place of {@code {rows}}. Each fills the parameters of the expressions. Returns how many it has written. */
    public int insertRows(String insert, String expressions, Stream<@Nullable Object[]> rows) {
        Dialect.Sql end = dialect().rows(expressions, rows.toList());
        return update(insert.replace("{rows}", end.text()), end.values().toArray());
    }

    /** Prepares an update that goes with its commit, where the dialect has such, and does not run it. */
    public void tryToPrepareCommit(String sql, Object... arguments) {
        try {
            database.statements()
                    .prepare(
                            requireNonNull(connection),
                            sql,
                            arguments,
                            committing().frame(false))
                    .close();
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    /** When its time is over the connection is cut. A commit that was cancelled could count without having reached the standby. */
    private int updateAndCommit(String sql, @Nullable Object[] arguments) {
        Connection own = requireNonNull(connection);
        try (Statements.Prepared prepared = database.statements().prepare(own, sql, arguments, frame(false));
                StatementWatchdog.Watch watch = database.watchdog().watch(null, own, timeoutSeconds)) {
            prepared.statement().execute();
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

    /** Runs a statement for each row of arguments, in one round trip, and tells of each whether it has changed a row. A batch carries no settings, so it has those of the statement in front of it. */
    public List<Boolean> updateEach(String sql, List<@Nullable Object[]> rows) {
        if (rows.size() <= 1) {
            return rows.stream().map(row -> update(sql, row) == 1).toList();
        }
        Connection own = requireNonNull(connection);
        try (PreparedStatement statement = database.statements().prepareBatch(own, sql, rows);
                StatementWatchdog.Watch watch =
                        dialect().limitTime(statement, own, timeoutSeconds, database.watchdog())) {
            int[] counts = statement.executeBatch();
            // A driver that is set to rewrite batches gives no counts. The caller then writes fewer rows at a time.
            LostRace.unless(IntStream.of(counts).allMatch(count -> count >= 0));
            return IntStream.of(counts).mapToObj(count -> count == 1).toList();
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    /** Updates by key in a table that is often empty. What that takes lasts for the transaction, so it is not for the work's. */
    public int updateSmallTable(String sql, @Nullable Object... arguments) {
        return execute(sql, true, arguments, this::countChanged);
    }

    private int countChanged(PreparedStatement statement) throws SQLException {
        int changed = statement.getUpdateCount();
        dialect().requireDurable(statement::getWarnings);
        return changed;
    }

    /** Deletes by the first column of the primary key, from a small table that others are inserting into. */
    public int deleteByKey(String table, String column, List<?> keys) {
        return deleteByKey(table, column, keys, "");
    }

    /** Takes further conditions, each behind an {@code AND}. */
    public int deleteByKey(String table, String column, List<?> keys, String conditions, Object... arguments) {
        return byKey(table, column, keys, "DELETE FROM %s", "DELETE t FROM %s", conditions, arguments);
    }

    /** As {@link #deleteByKey}. The arguments are those of the changes, and then those of the conditions. */
    public int updateByKey(
            String table,
            String column,
            List<?> keys,
            String changes,
            String conditions,
            @Nullable Object... arguments) {
        String update = "UPDATE %s SET " + changes;
        return byKey(table, column, keys, update, update, conditions, arguments);
    }

    private int byKey(
            String table,
            String column,
            List<?> keys,
            String plain,
            String joined,
            String conditions,
            @Nullable Object[] arguments) {
        int changed = 0;
        for (List<?> some : inParts(keys, any -> 1, LONGEST_LIST)) {
            String join = some.size() == 1 ? null : dialect().byKey(table, column, some);
            List<@Nullable Object> values = new ArrayList<>(Arrays.asList(arguments));
            values.addAll(join == null ? values.size() : 0, join == null ? List.of(some) : some);
            String where = join == null ? conditions + " AND " + column + " IN (?)" : conditions;
            String start = join == null ? plain.replace("%s", table) : joined.replace("%s", join);
            changed += update(start + where.replaceFirst(" AND", " WHERE"), values.toArray());
        }
        return changed;
    }

    public <T> List<T> query(String sql, RowMapper<T> mapper, @Nullable Object... arguments) {
        return query(sql, false, mapper, arguments);
    }

    private <T> List<T> query(String sql, boolean byKey, RowMapper<T> mapper, @Nullable Object[] arguments) {
        return execute(sql, byKey, arguments, statement -> {
            try (ResultSet rows = statement.getResultSet()) {
                return new RowMapperResultSetExtractor<>(mapper).extractData(rows);
            }
        });
    }

    /** Reads rows by their primary keys. */
    public <T> List<T> queryByKeys(String sql, RowMapper<T> mapper, @Nullable Object... arguments) {
        // A setting would last for the rest of a transaction that is not this statement's own.
        return query(sql, connection == null, mapper, arguments);
    }

    public <T> T one(String sql, RowMapper<T> mapper, @Nullable Object... arguments) {
        return query(sql, mapper, arguments).get(0);
    }

    public long number(String sql, @Nullable Object... arguments) {
        return numbers(sql, arguments).get(0);
    }

    public List<Long> numbers(String sql, @Nullable Object... arguments) {
        return query(sql, (row, n) -> row.getLong(1), arguments);
    }

    public List<String> texts(String sql, @Nullable Object... arguments) {
        return query(sql, (row, n) -> row.getString(1), arguments);
    }

    public List<UUID> hashes(String sql, @Nullable Object... arguments) {
        return query(sql, (row, n) -> hash(row.getObject(1)), arguments);
    }

    /** Cuts a list into those of one statement each, which end with the item that takes them past that weight. */
    public static <T> List<List<T>> inParts(List<T> all, ToIntFunction<T> weight, int most) {
        List<List<T>> parts = new ArrayList<>();
        int from = 0;
        long sum = 0;
        for (int i = 0; i < all.size(); i++) {
            sum += weight.applyAsInt(all.get(i));
            if (i + 1 == all.size() || i + 1 - from == LONGEST_LIST || sum >= most) {
                parts.add(all.subList(from, i + 1));
                from = i + 1;
                sum = 0;
            }
        }
        return parts;
    }

    public static UUID hash(@Nullable Object column) {
        if (column instanceof byte[] bytes) {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            return new UUID(buffer.getLong(), buffer.getLong());
        }
        return (UUID) requireNonNull(column);
    }

    private Frame frame(boolean byKey) {
        boolean serverLimits = timeoutSeconds < USUAL_SECONDS
                && (use == Use.COMMITS_WORK || database.watchdog().cancelsAreDropped());
        return new Frame(
                database.role(), use != Use.OWN, byKey, serverLimits ? timeoutSeconds : 0, use == Use.COMMITS_WORK);
    }

    private <T> T execute(String sql, boolean byKey, @Nullable Object[] arguments, Reading<T> reading) {
        if (connection == null) {
            return database.borrow(
                    false, own -> own.waitingAtMost(timeoutSeconds).execute(sql, byKey, arguments, reading));
        }
        try (Statements.Prepared prepared = database.statements().prepare(connection, sql, arguments, frame(byKey));
                StatementWatchdog.Watch watch =
                        dialect().limitTime(prepared.statement(), connection, timeoutSeconds, database.watchdog())) {
            prepared.statement().execute();
            if (prepared.framed()) {
                prepared.statement().getMoreResults();
            }
            return reading.of(prepared.statement());
        } catch (SQLException e) {
            throw translate(e);
        }
    }

    public void rollBack() {
        try {
            requireNonNull(connection).rollback();
        } catch (SQLException e) {
            abort();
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

    public static RuntimeException aborted() {
        return new UnexpectedRollbackException(
                "The transaction was rolled back under the work, by an SQL error that it caught and ignored, or by a rollback of its own");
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
