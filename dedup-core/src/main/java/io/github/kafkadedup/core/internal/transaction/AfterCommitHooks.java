package io.github.kafkadedup.core.internal.transaction;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Field;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.transaction.event.TransactionPhase;
import org.springframework.transaction.event.TransactionalApplicationListener;
import org.springframework.transaction.support.ResourceHolderSynchronization;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Tells which of a transaction's callbacks are the application's own work after the commit, which a crash would lose. */
public final class AfterCommitHooks {
    /** These only give back what the transaction has used. */
    private static final Pattern CLEANS_UP =
            Pattern.compile("org\\.(springframework\\.(jdbc|orm|kafka|transaction\\.support)|mybatis|hibernate)\\..*");

    private static final ClassValue<Boolean> ACTS_AFTER_COMMIT = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return !CLEANS_UP.matcher(type.getName()).matches()
                    && !Transactions.Observer.class.isAssignableFrom(type)
                    && Stream.of(
                                    ClassUtils.getMethod(type, "afterCommit"),
                                    ClassUtils.getMethod(type, "afterCompletion", int.class))
                            .anyMatch(method -> !method.getDeclaringClass()
                                            .getPackageName()
                                            .equals(TransactionSynchronization.class.getPackageName())
                                    || ResourceHolderSynchronization.class.isAssignableFrom(type));
        }
    };

    private final Class<?> ofEvents = ClassUtils.resolveClassName(
            "org.springframework.transaction.event.TransactionalApplicationListenerSynchronization",
            TransactionSynchronization.class.getClassLoader());
    private final Field listener = requireNonNull(
            ReflectionUtils.findField(ofEvents, "listener"),
            "kafka-dedup cannot work with this release of Spring's transactions");
    private volatile Predicate<TransactionalApplicationListener<?>> keptElsewhere = any -> false;

    public AfterCommitHooks() {
        ReflectionUtils.makeAccessible(listener);
    }

    /** Names the listeners whose events the application stores with its transaction, and delivers again after a crash. */
    public void leaveOut(Predicate<TransactionalApplicationListener<?>> listeners) {
        keptElsewhere = listeners;
    }

    /** Tells whether this thread's transaction has a hook that only a case would remember. */
    boolean any() {
        return callbacks().anyMatch(callback -> isHook(callback, keptElsewhere));
    }

    /** Counts all its hooks. A rollback takes even those away whose events are stored. */
    long count() {
        return callbacks().filter(callback -> isHook(callback, any -> false)).count();
    }

    private static Stream<TransactionSynchronization> callbacks() {
        return TransactionSynchronizationManager.isSynchronizationActive()
                ? TransactionSynchronizationManager.getSynchronizations().stream()
                : Stream.empty();
    }

    private boolean isHook(
            TransactionSynchronization callback, Predicate<TransactionalApplicationListener<?>> leftOut) {
        if (!ofEvents.isInstance(callback)) {
            return ACTS_AFTER_COMMIT.get(callback.getClass());
        }
        var events = (TransactionalApplicationListener<?>) requireNonNull(ReflectionUtils.getField(listener, callback));
        return events.getTransactionPhase() == TransactionPhase.AFTER_COMPLETION
                || (events.getTransactionPhase() == TransactionPhase.AFTER_COMMIT && !leftOut.test(events));
    }
}
