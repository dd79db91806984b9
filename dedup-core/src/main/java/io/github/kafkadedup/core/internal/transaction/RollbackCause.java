package io.github.kafkadedup.core.internal.transaction;

import org.jspecify.annotations.Nullable;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.UnexpectedRollbackException;

/** The exception of an inner transactional method that has doomed the work's transaction. Spring keeps only a flag. */
public final class RollbackCause implements AutoCloseable {
    private static final ThreadLocal<@Nullable RollbackCause> CURRENT = new ThreadLocal<>();

    private final TransactionStatus status;
    private @Nullable Throwable cause;

    RollbackCause(TransactionStatus status) {
        this.status = status;
        CURRENT.set(this);
    }

    /** Called with what has come out of a transactional method. */
    public static void note(Throwable failure) {
        RollbackCause current = CURRENT.get();
        if (current != null && current.cause == null && current.status.isRollbackOnly()) {
            current.cause = failure;
        }
    }

    void throwIfRollbackOnly() {
        if (status.isRollbackOnly()) {
            String why = "The transaction was marked rollback-only, by "
                    + (cause == null
                            ? "an inner method that failed"
                            : "an inner method's " + cause.getClass().getName())
                    + ", and the work went on. Deduplicated work is one transaction. Let the exception through, name it in"
                    + " that method's noRollbackFor, or give the method propagation REQUIRES_NEW";
            UnexpectedRollbackException doomed = new UnexpectedRollbackException(why);
            throw cause == null ? doomed : (UnexpectedRollbackException) doomed.initCause(cause);
        }
    }

    @Override
    public void close() {
        CURRENT.remove();
    }
}
