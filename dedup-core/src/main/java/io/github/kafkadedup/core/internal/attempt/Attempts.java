package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.CommitOrder;
import io.github.kafkadedup.core.internal.steps.Journals;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import java.util.List;
import java.util.Objects;
import org.springframework.util.Assert;

/** Makes each attempt in the scope's {@link CommitOrder}. */
public record Attempts(
        CommitOrder order,
        CommitPath path,
        LeaseKeeper leases,
        DatabaseFailures failures,
        Doubts doubts,
        Journals journals,
        Suspects suspects,
        StepReconciliation steps,
        TransactionalAttempts transactional) {
    void run(Attempt attempt) {
        if (order != CommitOrder.CLAIM_COMMIT_WORK_SUCCEED_COMMIT) {
            transactional.run(attempt, order);
        } else if (path.scope().effects() == Effects.STEPS) {
            new StepAttempt(attempt, path, leases, failures, doubts, journals, suspects, steps).run();
        } else {
            new ExternalAttempt(attempt, path, leases, failures, doubts).run();
        }
    }

    /** Checks that the operations can be delivered together, on this thread. */
    public BatchCursor cursorFor(List<Operation> operations, Work work) {
        Effects effects = path.scope().effects();
        path.transaction().requireNoneOpen();
        Assert.isTrue(
                operations.size() <= 1
                        || effects == Effects.TRANSACTIONAL
                        || (work.takesBatches() && effects == Effects.EXTERNAL),
                "Only TRANSACTIONAL records, or an EXTERNAL batch, can share a commit");
        Assert.isTrue(
                operations.stream()
                        .allMatch(each ->
                                Objects.equals(each.tenant(), operations.get(0).tenant())),
                "Only the operations of one tenant can share a commit");
        BatchCursor cursor = new BatchCursor(operations.size());
        if (failures.takeSplit(operations)) {
            cursor.goOneByOne();
        }
        return cursor;
    }

    /** Writes how earlier attempts at these operations have ended, where that could not be done at the time. */
    public void catchUp(List<Operation> operations) {
        leases.retryUnrecordedOutcomes(key ->
                operations.stream().anyMatch(operation -> operation.hash().equals(key)));
    }
}
