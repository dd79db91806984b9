package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.util.List;
import java.util.Set;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.util.Assert;

/**
 * The business action behind a scope, as its author has declared it.
 *
 * @param name the scope's name
 * @param owner names the guarded code in messages
 * @param retryOn exceptions which prove that no outside call took effect
 * @param transaction the isolation level and time-out of the work's transaction
 */
public record Action(
        String name,
        Effects effects,
        String owner,
        List<Class<? extends Throwable>> retryOn,
        boolean hasReconciler,
        TransactionDefinition transaction) {
    private static final Set<Integer> JOINING = Set.of(
            TransactionDefinition.PROPAGATION_REQUIRED,
            TransactionDefinition.PROPAGATION_MANDATORY,
            TransactionDefinition.PROPAGATION_SUPPORTS);

    /** Refuses what cannot keep the promise, and says how to mend it. */
    public Action {
        checkedName(name);
        retryOn = List.copyOf(retryOn);
        Assert.isTrue(
                effects != Effects.STEPS || (retryOn.isEmpty() && !hasReconciler),
                "with STEPS, each step has its own retryOn and reconciler. Move them to Step.named(...).retryOn(...)"
                        + ".reconcile(...)");
        Assert.isTrue(
                retryOn.isEmpty() || effects == Effects.EXTERNAL,
                "retryOn is for EXTERNAL effects: every TRANSACTIONAL failure is retried already. Remove it");
        retryOn.forEach(Action::checkedProof);
        Assert.isTrue(
                !hasReconciler || effects == Effects.EXTERNAL,
                "a reconciler is for EXTERNAL effects: TRANSACTIONAL work never ends in doubt. Remove it");
        Assert.isTrue(
                JOINING.contains(transaction.getPropagationBehavior()) && !transaction.isReadOnly(),
                "the work and the inbox must commit together, so its transaction has to be writable and use"
                        + " propagation REQUIRED");
        DefaultTransactionDefinition own = new DefaultTransactionDefinition(transaction);
        own.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRED);
        transaction = own;
    }

    public Action(
            String name,
            Effects effects,
            String owner,
            List<Class<? extends Throwable>> retryOn,
            boolean hasReconciler) {
        this(name, effects, owner, retryOn, hasReconciler, TransactionDefinition.withDefaults());
    }

    public Action withTransaction(TransactionDefinition definition) {
        return new Action(name, effects, owner, retryOn, hasReconciler, definition);
    }

    /** Tells whether the application can be asked about a doubt. Whether a step can is known only once the work reaches it. */
    public boolean canBeAsked() {
        return hasReconciler || effects == Effects.STEPS;
    }

    public static Class<? extends Throwable> checkedProof(Class<? extends Throwable> type) {
        Assert.isTrue(
                !type.isAssignableFrom(RuntimeException.class) && !Failures.isFromDatabase(type),
                () -> type.getSimpleName() + " in retryOn cannot prove that no call took effect."
                        + " Name an exception that does, such as ConnectException");
        return type;
    }

    public static String checkedName(String name) {
        Assert.isTrue(
                name.matches("[A-Za-z0-9._-]{1,100}"),
                "'" + Text.line(name, 120)
                        + "' is no name for a scope. Use 1 to 100 letters, digits, dots, underscores and hyphens");
        return name;
    }
}
