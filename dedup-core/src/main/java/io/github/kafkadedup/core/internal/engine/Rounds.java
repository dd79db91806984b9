package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.attempt.AttemptRunner;
import io.github.kafkadedup.core.internal.attempt.BatchCursor;
import io.github.kafkadedup.core.internal.attempt.Reconcilers;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.LossRules;
import io.github.kafkadedup.core.internal.rules.TombstoneRules;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Takes deliveries through one round: read, lock, decide, and then run or dispose of each. Whoever loses a race comes again. */
public record Rounds(
        InboxReader reader, Decider decider, Dispositions dispositions, Reconcilers reconcilers, AttemptRunner runner) {
    /** The operations at the indexes are this round's. It reads for itself, unless a poll's look at the inbox will do. */
    void run(List<Operation> given, List<Integer> indexes, Work work, BatchCursor cursor, @Nullable PollLook look) {
        List<Operation> operations = reader.withStoredKeys(given);
        List<Operation> all = indexes.stream().map(operations::get).toList();
        List<Operation> window = notBehindALoss(all);
        if (window.isEmpty()) {
            cursor.defer(indexes.get(0), Outcome.Obstacle.BUSY);
            return;
        }
        runner.attempts().catchUp(window);
        if (look != null && look.takeFor(window.get(0))) {
            act(look.snapshot(), look.locks(), window, indexes, work, cursor);
            return;
        }
        InboxSnapshot snapshot = reader.read(window, look == null ? reader.newTombstones() : look.tombstones);
        try (Locks.Held locks = reader.lock(snapshot, window, look == null ? Locks.newOwner() : look.lockOwner)) {
            act(snapshot, locks, window, indexes, work, cursor);
        }
    }

    private List<Operation> notBehindALoss(List<Operation> operations) {
        reader.losses().requireChecked(operations);
        return beforeAnyWait(operations);
    }

    private List<Operation> beforeAnyWait(List<Operation> operations) {
        LossRules rules = reader.losses().rules();
        return !rules.isRereading()
                ? operations
                : operations.stream()
                        .takeWhile(each -> rules.handling(each.origin()) != LossRules.Handling.WAIT)
                        .toList();
    }

    private void act(
            InboxSnapshot snapshot,
            Locks.Held locks,
            List<Operation> window,
            List<Integer> indexes,
            Work work,
            BatchCursor cursor) {
        // A loss may have been found between the gate and the look.
        LostRace.unless(beforeAnyWait(window).size() == window.size());
        List<Claim> claims = new ArrayList<>(window.size());
        long owner = ThreadLocalRandom.current().nextLong();
        // A second copy of a key whose row this round changes waits for the next round.
        Set<UUID> changing = new HashSet<>();
        Set<@Nullable UUID> waitingSubjects = new HashSet<>();
        for (int i = 0; i < window.size(); i++) {
            int index = indexes.get(i);
            Operation operation = window.get(i);
            UUID subject = operation.traits().subject();
            if (cursor.isStoppedAt(index) || changing.contains(operation.hash())) {
                waitingSubjects.add(subject);
                continue;
            }
            // A tombstone is judged by the record in front of it, so nothing of a Kafka key overtakes its waiting copy.
            if (subject != null && waitingSubjects.contains(subject)) {
                break;
            }
            if (snapshot.look.hasMoved(operation)) {
                cursor.defer(index, Outcome.Obstacle.TENANT_AWAY);
                break;
            }
            Handling handling = decider.decide(operation, snapshot);
            InboxRow row = snapshot.row(operation);
            TombstoneRules.Kind kind = snapshot.tombstones.observe(operation, row, handling);
            if (kind != TombstoneRules.Kind.NEW) {
                cursor.decide(index, dispositions.ofTombstone(kind, operation, row));
                continue;
            }
            if (handling == Handling.RUN || handling == Handling.PARK_UNKNOWN) {
                changing.add(operation.hash());
            }
            Outcome.Obstacle lockRefusal = locks.refusal(operation.hash());
            if (handling == Handling.RUN && lockRefusal != null) {
                cursor.defer(index, lockRefusal);
            } else if (handling == Handling.RUN) {
                claims.add(new Claim(index, operation, row, owner, snapshot.look.time()));
            } else if (!reconcilers.settle(handling, operation, row, work, index)) {
                Type resultType = work.repeatsResult() ? work.resultType() : null;
                cursor.decide(index, dispositions.of(handling, operation, snapshot, resultType));
            }
        }
        if (!claims.isEmpty()) {
            runner.run(claims, work, cursor);
        }
        claims.stream()
                .filter(claim -> cursor.hasSucceeded(claim.index()))
                .forEach(claim -> locks.noteDone(claim.hash()));
    }

    /** Parks a record as FAILED, unless the rules dispose of it in another way. */
    Outcome<Object> park(Operation given, Throwable failure) {
        dispositions.caseOpener().noteLateCase();
        Operation operation = reader.withStoredKeys(List.of(given)).get(0);
        return Store.retrying(() -> {
            if (notBehindALoss(List.of(operation)).isEmpty()) {
                return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
            }
            InboxSnapshot snapshot = reader.read(List.of(operation), reader.newTombstones());
            if (snapshot.look.hasMoved(operation)) {
                return new Outcome.Deferred<>(Outcome.Obstacle.TENANT_AWAY);
            }
            Handling handling = decider.decideAlone(operation, snapshot);
            if (handling == Handling.PARK_NO_KEY) {
                snapshot.tombstones.observe(operation, null, handling);
            }
            return handling == Handling.RUN || handling == Handling.PARK_NO_KEY
                    ? dispositions.caseOpener().failed(operation, snapshot.row(operation), failure)
                    : dispositions.of(handling, operation, snapshot, null);
        });
    }
}
