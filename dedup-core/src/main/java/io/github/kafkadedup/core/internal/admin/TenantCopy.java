package io.github.kafkadedup.core.internal.admin;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.TenantRows;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Copies all that a tenant has from one database to another, or deletes it in one. Doing either again does no harm. */
record TenantCopy(Store from, Store to, String tenant, LongConsumer progress) {
    /** Each may have megabytes. */
    private static final int RECORDS_AT_A_TIME = 20;

    private TenantRows source() {
        return from.tables().ofTenant(tenant);
    }

    void copyAllButSends() {
        delete(to, tenant);
        AtomicLong copied = new AtomicLong();
        forKeys(source(), keys -> {
            Stream.concat(Stream.of("dedup_inbox"), TenantRows.OF_A_KEY.stream())
                    .forEach(table -> copy(table, "key_hash", keys));
            progress.accept(copied.addAndGet(keys.size()));
        });
        Session.inParts(source().hashes("dedup_tombstone", "subject_hash"), any -> 1, Session.LONGEST_LIST)
                .forEach(some -> copy("dedup_tombstone", "subject_hash", some));
        Session.inParts(source().ids("dedup_case"), any -> 1, RECORDS_AT_A_TIME).forEach(this::copyCases);
    }

    private static void forKeys(TenantRows rows, Consumer<List<UUID>> action) {
        for (List<UUID> keys = rows.keysAfter(null, new UUID(0, 0));
                !keys.isEmpty();
                keys = rows.keysAfter(null, keys.get(keys.size() - 1))) {
            action.accept(keys);
        }
    }

    private void copy(String table, String column, List<UUID> hashes) {
        List<TenantRows.Row> rows = source().read(table, column, hashes);
        to.inTransaction(tables -> {
            tables.ofTenant(tenant).delete(table, column, hashes);
            tables.ofTenant(tenant).insert(table, rows);
        });
    }

    /** They get new numbers, in their order. A closed case at the same position is from when the record could not be read. */
    private void copyCases(List<Long> ids) {
        List<TenantRows.Row> cases = source().read("dedup_case", "id", ids);
        List<TenantRows.Row> events = source().read("dedup_case_event", "case_id", ids);
        to.inTransaction(tables -> {
            Function<TenantRows.Row, @Nullable StoredCase> there = row -> tables.caseQueries()
                    .at(row.get("scope").toString(), row.get("first_position").toString());
            TenantRows target = tables.ofTenant(tenant);
            target.deleteCases(cases.stream()
                    .map(there)
                    .filter(old -> old != null && !old.state().open())
                    .map(StoredCase::id)
                    .toList());
            target.insert("dedup_case", cases);
            Map<Object, Long> numbers = cases.stream()
                    .collect(Collectors.toMap(
                            row -> row.get("id"),
                            row -> requireNonNull(there.apply(row)).id()));
            List<TenantRows.Row> own = events.stream()
                    .filter(event -> numbers.containsKey(event.get("case_id")))
                    .toList();
            own.forEach(event -> event.columns().put("case_id", numbers.get(event.get("case_id"))));
            target.insert("dedup_case_event", own);
        });
    }

    void copySends() {
        for (List<Long> ids : Session.inParts(source().ids("dedup_outbox"), any -> 1, RECORDS_AT_A_TIME)) {
            to.tables().ofTenant(tenant).insert("dedup_outbox", source().read("dedup_outbox", "id", ids));
        }
    }

    static void deleteSends(Store store, String tenant) {
        store.tables().outbox().delete(store.tables().ofTenant(tenant).ids("dedup_outbox"));
    }

    static void delete(Store store, String tenant) {
        TenantRows rows = store.tables().ofTenant(tenant);
        deleteSends(store, tenant);
        Session.inParts(rows.ids("dedup_case"), any -> 1, Session.LONGEST_LIST)
                .forEach(ids ->
                        store.inTransaction(tables -> tables.ofTenant(tenant).deleteCases(ids)));
        rows.delete("dedup_tombstone", "subject_hash", rows.hashes("dedup_tombstone", "subject_hash"));
        // The journals and suspects of keys that are gone are tidied away.
        forKeys(rows, rows::deleteKeys);
    }
}
