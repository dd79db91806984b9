package io.github.kafkadedup.core.internal.jdbc;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.sql.SQLException;
import java.util.List;
import org.springframework.dao.PessimisticLockingFailureException;
import org.springframework.jdbc.CannotGetJdbcConnectionException;
import org.springframework.transaction.CannotCreateTransactionException;

/** Whether a failure is the database's doing, so that the record spends no try on it. */
public enum Trouble {
    LOST_RACE,
    DEADLOCK,
    /** Another transaction was in the way for too long. */
    CONTENTION,
    OUTAGE,
    /** The work itself has failed. */
    NONE;

    public static Trouble of(Throwable failure) {
        if (failure instanceof LostRace) {
            return LOST_RACE;
        }
        List<SqlError> errors = errors(failure);
        // A time-out of the listener's own statement is its own fault; ours time out only behind a lock.
        boolean ownStatement = failure instanceof InboxException;
        if (errors.contains(SqlError.DEADLOCK)) {
            return DEADLOCK;
        }
        if (errors.contains(SqlError.CONTENTION) || (ownStatement && errors.contains(SqlError.STATEMENT_TIMEOUT))) {
            return CONTENTION;
        }
        return ownStatement || errors.contains(SqlError.OUTAGE) ? OUTAGE : NONE;
    }

    /** Tells whether one of the library's statements was refused for what it is, so that it would be again. */
    public static boolean isRefusal(InboxException failure) {
        return errors(failure).stream().allMatch(error -> error == SqlError.OTHER);
    }

    public static boolean lacksTable(InboxException failure) {
        return errors(failure).contains(SqlError.NO_SUCH_TABLE);
    }

    static List<SqlError> errors(Throwable failure) {
        return Failures.chain(failure).stream().map(Trouble::error).toList();
    }

    private static SqlError error(Throwable cause) {
        if (cause instanceof CannotGetJdbcConnectionException || cause instanceof CannotCreateTransactionException) {
            return SqlError.OUTAGE;
        }
        return cause instanceof SQLException sql
                ? Dialects.classify(sql)
                : cause instanceof PessimisticLockingFailureException ? SqlError.CONTENTION : SqlError.OTHER;
    }

    /** Tells whether somebody else was at the same rows, so that trying again soon may do. */
    public boolean isBusy() {
        return this != OUTAGE && this != NONE;
    }
}
