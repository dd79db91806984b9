package io.github.kafkadedup.core;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.key.Text;
import java.sql.SQLException;
import java.sql.SQLRecoverableException;
import java.sql.SQLTimeoutException;
import java.sql.SQLTransientConnectionException;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.DataAccessException;
import org.springframework.dao.PessimisticLockingFailureException;
import org.springframework.jdbc.CannotGetJdbcConnectionException;
import org.springframework.transaction.CannotCreateTransactionException;
import org.springframework.transaction.TransactionException;

/** Sorts exceptions by their types and SQL states, never by their text, which may be in any language. For adapters. */
public final class Failures {
    private static final int MOST_CAUSES = 50;
    private static final int LONGEST_DESCRIPTION = 1000;
    // Connection lost, out of resources, shut down or not yet started, turned read-only by a failover.
    private static final Pattern OUTAGE = Pattern.compile("08...|53[0-3]00|57P0.|25006");
    private static final Pattern DEADLOCK = Pattern.compile("40001|40P01");
    // And the lock time-outs of PostgreSQL and H2.
    private static final Pattern CONTENTION = Pattern.compile(DEADLOCK + "|55P03|HYT00|90131");
    // MySQL has no SQL states for these: a changed row, a lock time-out, a deadlock, a group's rollback, NOWAIT.
    private static final Set<Integer> MYSQL_CONTENTION = Set.of(1020, 1205, 1213, 3101, 3572);
    // Read-only after a failover, killed, or closed for being idle.
    private static final Set<Integer> MYSQL_OUTAGE = Set.of(1836, 1927, 4031);

    private Failures() {}

    /** Returns the exception and its causes, outermost first. */
    public static List<Throwable> chain(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(MOST_CAUSES)
                .toList();
    }

    public static <T> @Nullable T find(Throwable failure, Class<T> type) {
        return chain(failure).stream()
                .filter(type::isInstance)
                .map(type::cast)
                .findFirst()
                .orElse(null);
    }

    /** Describes a failure for a case: messages included, on one line of bounded length. */
    public static String describe(Throwable failure) {
        List<Throwable> chain = chain(failure);
        Throwable root = chain.get(chain.size() - 1);
        return chain.size() == 1
                ? describe(root, LONGEST_DESCRIPTION)
                : describe(failure, LONGEST_DESCRIPTION / 2 - 12) + ", caused by "
                        + describe(root, LONGEST_DESCRIPTION / 2);
    }

    /** Not {@code toString}, which may be overridden: groups and the erasing of messages go by the first colon. */
    private static String describe(Throwable one, int length) {
        return Text.line(one.getClass().getName() + (one.getMessage() == null ? "" : ": " + one.getMessage()), length);
    }

    /** Describes a failure for a log: types and the place, but no message, since messages quote payloads. */
    public static String outline(Throwable failure) {
        List<Throwable> chain = chain(failure);
        String types = chain.stream()
                .map(cause -> cause.getClass().getName()
                        + (cause instanceof SQLException sql ? " (SQL state " + sql.getSQLState() + ")" : ""))
                .collect(joining(" < "));
        StackTraceElement[] stack = chain.get(chain.size() - 1).getStackTrace();
        return stack.length == 0 ? types : types + " at " + stack[0];
    }

    /** Another transaction was in the way. */
    static boolean isContention(Throwable failure) {
        boolean ownStatement = failure instanceof InboxException;
        return chain(failure).stream()
                .anyMatch(cause -> cause instanceof PessimisticLockingFailureException
                        || (cause instanceof SQLException sql
                                && (hasState(sql, CONTENTION)
                                        || MYSQL_CONTENTION.contains(sql.getErrorCode())
                                        || (ownStatement && isTimeout(sql)))));
    }

    static boolean isDeadlock(Throwable failure) {
        return chain(failure).stream().anyMatch(cause -> cause instanceof SQLException sql && hasState(sql, DEADLOCK));
    }

    /** The database is to blame, not the record, so no retry is spent. */
    static boolean isDatabaseTrouble(Throwable failure) {
        return failure instanceof InboxException || isContention(failure) || isOutage(failure);
    }

    static boolean isOutage(Throwable failure) {
        return chain(failure).stream()
                .anyMatch(cause -> cause instanceof CannotGetJdbcConnectionException
                        || cause instanceof CannotCreateTransactionException
                        || cause instanceof SQLTransientConnectionException
                        || cause instanceof SQLRecoverableException
                        || (cause instanceof SQLException sql
                                && (hasState(sql, OUTAGE) || MYSQL_OUTAGE.contains(sql.getErrorCode()))));
    }

    /**
     * Tells whether the failure proves that no call took effect. A database that cannot be reached also throws
     * {@code ConnectException}, perhaps after the call, so the search ends at a database's exception.
     */
    static boolean provesNoEffect(Throwable failure, List<Class<? extends Throwable>> retryOn) {
        return chain(failure).stream()
                .takeWhile(cause -> !isFromDatabase(cause.getClass()))
                .anyMatch(cause -> retryOn.stream().anyMatch(type -> type.isInstance(cause)));
    }

    static boolean isFromDatabase(Class<?> type) {
        return Stream.of(
                        SQLException.class, DataAccessException.class, TransactionException.class, InboxException.class)
                .anyMatch(database -> database.isAssignableFrom(type));
    }

    private static boolean isTimeout(SQLException sql) {
        return sql instanceof SQLTimeoutException || "57014".equals(sql.getSQLState());
    }

    private static boolean hasState(SQLException sql, Pattern states) {
        return sql.getSQLState() != null && states.matcher(sql.getSQLState()).matches();
    }
}
