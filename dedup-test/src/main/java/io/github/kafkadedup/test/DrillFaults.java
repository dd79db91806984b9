package io.github.kafkadedup.test;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.sql.SQLException;
import java.util.Collection;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** What the drill does to a delivery. */
final class DrillFaults {
    private DrillFaults() {}

    /** What happens at a statement or commit of the listener's. One that is no boundary has the number -1. */
    interface Fault {
        @Nullable
        Object at(int boundary, FaultyDataSource.Execution call) throws SQLException;
    }

    static Fault crashAt(int target, boolean afterIt, boolean ofStep) {
        AtomicBoolean forgets = new AtomicBoolean();
        return (boundary, call) -> {
            // An instance that has only lost its connection writes the step's end again. A dead one could not.
            if ((call.updates("dedup_step") || call.deletes("dedup_step")) && forgets.getAndSet(false)) {
                return 1;
            }
            Object answer = boundary != target || afterIt ? call.proceed() : null;
            if (boundary == target) {
                forgets.set(ofStep);
                throw call.cut();
            }
            return answer;
        };
    }

    /** Takes the end of a step. That run starts no further step, and does not commit. */
    static Fault failBehind(int target) {
        AtomicBoolean failing = new AtomicBoolean();
        String why = "The drill fails this run on purpose";
        return (boundary, call) -> {
            if (failing.get() && call.inserts("dedup_step")) {
                throw new SQLException(why);
            }
            if (boundary == target) {
                failing.set(true);
                TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void beforeCommit(boolean readOnly) {
                        throw new IllegalStateException(why);
                    }

                    @Override
                    public void beforeCompletion() {
                        failing.set(false);
                    }
                });
            }
            return call.proceed();
        };
    }

    /** Does no harm, and notes each result that the library stores as one that does not read back. */
    static Fault noteFlaws(Collection<String> flaws) {
        Pattern flaw = Pattern.compile("\\{\"dedup-flaw\":\"([^\"]*)");
        return (boundary, call) -> {
            call.parameters().stream()
                    .filter(byte[].class::isInstance)
                    .map(stored -> flaw.matcher(new String((byte[]) stored, UTF_8)))
                    .filter(Matcher::lookingAt)
                    .forEach(found -> flaws.add(found.group(1) + "."));
            return call.proceed();
        };
    }

    static FaultyDataSource.Interceptor crashOfRelayAt(Predicate<FaultyDataSource.Execution> statement) {
        AtomicBoolean crashed = new AtomicBoolean();
        return call -> {
            if (statement.test(call) && !crashed.getAndSet(true)) {
                throw call.cut();
            }
            return call.proceed();
        };
    }
}
