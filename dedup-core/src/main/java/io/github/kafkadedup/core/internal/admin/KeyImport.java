package io.github.kafkadedup.core.internal.admin;

import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.TenantNames;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import org.springframework.util.Assert;

/** Records keys as SUCCEEDED that were handled elsewhere. */
public record KeyImport(Store store, ScopeInfo scope) {
    /** Takes the parts of each key, and returns how many keys were new. One bad key refuses all. */
    public int run(List<? extends List<?>> keys) {
        Assert.isTrue(keys.size() <= 5000, "Import at most 5,000 keys at a time");
        // Everybody writes in key order, which averts deadlocks.
        Map<UUID, Operation> operations = new TreeMap<>();
        for (List<?> parts : keys) {
            Key key = checkedKey(parts);
            operations.put(
                    key.hash(),
                    Operation.ofCall(key, Fingerprint.NONE)
                            .ofTenant(
                                    scope.hasTenants()
                                            ? TenantNames.of(parts.get(0), "The tenant, a key's first part,")
                                            : null));
        }
        return operations.isEmpty()
                ? 0
                : Store.retrying(() -> store.transaction(tables -> insertNew(tables.inbox(), operations)));
    }

    private Key checkedKey(List<?> parts) {
        Assert.isTrue(!parts.isEmpty() && parts.stream().noneMatch(Key::isMissing), "A key has a blank part");
        Assert.isTrue(
                scope.keyParts() == 0 || scope.keyParts() == parts.size(),
                () -> "The keys of scope " + scope.name() + " have " + scope.keyParts() + " parts ("
                        + scope.keyDefinition() + "), but these have " + parts.size());
        return Key.of(scope.name(), scope.keySource(), parts);
    }

    private int insertNew(InboxTable inbox, Map<UUID, Operation> operations) {
        Set<UUID> present = inbox.read(operations.keySet()).keySet();
        List<Operation> fresh = operations.values().stream()
                .filter(operation -> !present.contains(operation.hash()))
                .toList();
        Session.inParts(fresh, any -> 1, Session.LONGEST_LIST)
                .forEach(some -> inbox.insert(some, new InboxTable.Terms(scope.name(), InboxTransition.COUNT_AS_DONE)));
        return fresh.size();
    }
}
