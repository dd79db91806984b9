package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.loss.WitnessedLookUp;
import io.github.kafkadedup.core.internal.parking.Tombstones;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseQueries;
import io.github.kafkadedup.core.internal.store.LookUp;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads what the inbox says about some operations, and locks those that may run. */
public record InboxReader(String scope, Store store, WitnessedLookUp lookUp, Locks locks, String lockSpace) {
    LossWatch losses() {
        return lookUp.losses();
    }

    Tombstones newTombstones() {
        return new Tombstones(scope, store);
    }

    InboxSnapshot read(List<Operation> operations, Tombstones tombstones) {
        LookUp found = lookUp.of(operations);
        InboxSnapshot snapshot = new InboxSnapshot(found, tombstones);
        if (found.caseNearPositions() || found.caseNearOrders()) {
            readCases(operations, found, snapshot);
        }
        tombstones.load(operations);
        return snapshot;
    }

    /** The worker has given a replay its turn already, and its position's case is its own. */
    private void readCases(List<Operation> operations, LookUp found, InboxSnapshot snapshot) {
        List<Operation> unfinished = operations.stream()
                .filter(each ->
                        each.isLive() && snapshot.handling(each, DeliveryRules.Queue.EMPTY) != Handling.SKIP_DONE)
                .toList();
        List<Position> positions =
                unfinished.stream().map(Operation::recordPosition).toList();
        Set<UUID> orders = unfinished.stream()
                .map(Operation::order)
                .filter(Objects::nonNull)
                .collect(Collectors.toSet());
        CaseQueries queries = store.tables().caseQueries();
        Map<Position, StoredCase> cases =
                found.caseNearPositions() && !positions.isEmpty() ? queries.at(scope, positions) : Map.of();
        cases.values().stream().max(Comparator.comparingLong(StoredCase::id)).ifPresent(lookUp::noteSeen);
        snapshot.addCases(
                cases, found.caseNearOrders() && !orders.isEmpty() ? queries.ordersWithCases(orders) : List.of());
    }

    Locks.Held lock(InboxSnapshot snapshot, List<Operation> operations, UUID owner) {
        List<UUID> keys = operations.stream()
                .filter(operation -> snapshot.handling(operation, DeliveryRules.Queue.EMPTY) == Handling.RUN)
                .map(Operation::hash)
                .toList();
        return locks.new Held(lockSpace, keys, owner.toString());
    }

    /** A record that the inbox knows by its position keeps that key, or its redelivery would run under its id. */
    List<Operation> withStoredKeys(List<Operation> operations) {
        Map<@Nullable Position, Key> byPosition = new HashMap<>();
        for (Operation operation : operations) {
            if (operation.traits().onceKeyedByPosition() && operation.position() != null) {
                byPosition.put(
                        operation.position(),
                        Key.ofPosition(scope, operation.position().toString()));
            }
        }
        if (byPosition.isEmpty()) {
            return operations;
        }
        Map<UUID, InboxRow> rows = store.tables()
                .inbox()
                .read(byPosition.values().stream().map(Key::hash).toList());
        return operations.stream()
                .map(operation -> {
                    Key stored = byPosition.get(operation.position());
                    return stored != null && rows.containsKey(stored.hash())
                            ? operation.with(stored, operation.position())
                            : operation;
                })
                .toList();
    }
}
