package io.github.kafkadedup.core.internal.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.cases.DecisionApplier;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.ErasedRows;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.store.TenantRows;
import io.github.kafkadedup.core.operator.Erasure;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.spi.content.Hasher;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** One erasure. It takes the text and the bytes from keys and their cases, and leaves the hashes. Running it again does no harm. */
public final class Eraser {
    private static final int AT_A_TIME = 150;

    private final Store store;
    private final ScopeInfo scope;
    private final Intent intent;
    private final Set<UUID> seen = new HashSet<>();
    private final List<Part> parts = new ArrayList<>();
    private final Map<UUID, Long> postponed = new HashMap<>();
    private final Hasher found = new Hasher();
    private long keys;
    private long cases;
    private long discarded;
    private long inDoubt;
    private long running;
    private long notFound;

    /** Some keys and cases to erase. */
    private record Part(List<UUID> hashes, List<StoredCase> cases) {}

    public Eraser(Store store, ScopeInfo scope, Intent intent) {
        this.store = store;
        this.scope = scope;
        this.intent = intent;
    }

    public Erasure ofKeys(List<List<String>> given) {
        Assert.isTrue(given.stream().noneMatch(parts -> String.join("", parts).isBlank()), "A key is blank");
        Set<UUID> selected = new HashSet<>();
        inParts(given, some -> {
            List<Set<UUID>> meant = KeySpellings.lookUpForCertain(store.tables().keySearch(), scope.name(), some);
            notFound += meant.stream().filter(Set::isEmpty).count();
            List<UUID> hashes =
                    meant.stream().flatMap(Set::stream).filter(selected::add).toList();
            if (!hashes.isEmpty()) {
                select(hashes, store.tables().erased().casesOfKeys(scope.name(), hashes));
                selectPostponed("key_hash", hashes);
            }
        });
        return eraseSelected(List.of());
    }

    /** A case of another Kafka key stays, although it may share a message id with one of these records. */
    public Erasure ofKafkaKey(String kafkaKey) {
        Assert.hasLength(kafkaKey, "The Kafka key is empty");
        long digest = requireNonNull(Hasher.ofRecordKey(scope.name(), kafkaKey));
        ErasedRows rows = store.tables().waitingAtMost(600).erased();
        String older =
                "Keys that were imported, or stored before the tables had version 2, are not linked to a Kafka key. Erase those by their own keys.";

        List<UUID> hashes = rows.keysOfRecordKey(scope.name(), digest);
        List<StoredCase> own = new ArrayList<>(rows.casesOfRecordKey(scope.name(), digest, kafkaKey.getBytes(UTF_8)));
        inParts(hashes, some -> own.addAll(rows.casesOfNoKnownRecordKey(some)));
        selectPostponed("record_key_digest", List.of(digest));
        return eraseAll(hashes, own, List.of(older));
    }

    public Erasure ofTenant(String tenant) {
        Assert.isTrue(scope.hasTenants(), "Scope " + scope.name() + " has no tenants");
        TenantRows rows = store.tables().ofTenant(tenant);
        List<UUID> hashes = new ArrayList<>();
        for (List<UUID> some = rows.keysAfter(scope.name(), new UUID(0, 0));
                !some.isEmpty();
                some = rows.keysAfter(scope.name(), hashes.get(hashes.size() - 1))) {
            hashes.addAll(some);
        }
        selectPostponed("tenant", List.of(tenant));
        Erasure erasure = eraseAll(hashes, rows.cases(scope.name()), List.of());
        if (!intent.dryRun()) {
            rows.eraseName(scope.name());
        }
        return erasure;
    }

    private Erasure eraseAll(List<UUID> hashes, List<StoredCase> itsCases, List<String> alsoOutOfReach) {
        notFound = hashes.isEmpty() && itsCases.isEmpty() && postponed.isEmpty() ? 1 : 0;
        select(hashes, itsCases);
        return eraseSelected(alsoOutOfReach);
    }

    private void selectPostponed(String column, List<?> values) {
        if (scope.hasTenants()) {
            Map<UUID, Long> some = new TreeMap<>(
                    store.tables().waitingAtMost(600).postponed().withAnyOf(scope.name(), column, values));
            some.keySet().forEach(hash -> found.text(hash.toString()));
            postponed.putAll(some);
        }
    }

    /** A case that has since become a doubt, or open again, is not the case that the preview showed. */
    private void select(List<UUID> hashes, List<StoredCase> itsCases) {
        hashes.stream().sorted().forEach(hash -> found.text(hash.toString()));
        itsCases.stream()
                .sorted(Comparator.comparingLong(StoredCase::id))
                .forEach(stored -> found.text(
                        stored.id() + " " + stored.state().open() + " " + (stored.reason() == Reason.UNKNOWN)));
        parts.add(new Part(hashes, itsCases));
    }

    private void erase(List<UUID> hashes, List<StoredCase> itsCases) {
        discard(itsCases.stream().filter(stored -> stored.state().open()).toList());
        inParts(itsCases.stream().map(StoredCase::id).toList(), ids -> {
            int erased = intent.dryRun()
                    ? ids.size()
                    : Store.retrying(
                            () -> store.transaction(tables -> tables.erased().eraseCases(ids)));
            cases += erased;
            running += ids.size() - erased;
        });
        List<UUID> all = Stream.concat(
                        hashes.stream(),
                        itsCases.stream().map(stored -> stored.replayKey().hash()))
                .filter(seen::add)
                .toList();
        inParts(all, some -> {
            eraseKeys(some);
            intent.progress().accept(keys);
        });
    }

    /**
     * The latest goes first: closing a case wakes the one behind it, which would run. A copy of an operation in doubt has to
     * wait for that one, and gets a second turn.
     */
    private void discard(List<StoredCase> open) {
        discarded += open.size();
        inDoubt += open.stream()
                .filter(stored -> stored.reason() == Reason.UNKNOWN)
                .count();
        if (!intent.dryRun()) {
            List<Long> latestFirst = open.stream()
                    .map(StoredCase::id)
                    .sorted(Comparator.reverseOrder())
                    .toList();
            Set<Long> all = Set.copyOf(latestFirst);
            List<Long> refused =
                    latestFirst.stream().filter(id -> !discard(id, all)).toList();
            discarded -= refused.stream().filter(id -> !discard(id, all)).count();
        }
    }

    private boolean discard(long id, Set<Long> beingErased) {
        HistoryEntry history = HistoryEntry.byPerson(intent.who(), Decision.DISCARD, ErasedRows.ERASED);
        return unlessBusy(tables -> {
            StoredCase now = tables.caseQueries().byId(id);
            if (now == null || !now.state().open()) {
                return true;
            }
            // Discarding the key would end another Kafka key's record too. And a doubt must keep a case.
            boolean shared = now.standsForItsKey()
                    && tables.caseQueries().lockOpen(now.view().key().hash()).stream()
                            .anyMatch(other -> other.standsForItsKey() && !beingErased.contains(other.id()));
            if (shared && now.reason() != Reason.UNKNOWN) {
                tables.cases().close(now, history);
                return true;
            }
            return !shared
                    && DecisionApplier.submit(tables, now.view(), Decision.DISCARD, null, false, history)
                            == Decision.Result.APPLIED;
        });
    }

    private boolean unlessBusy(Function<Tables, Boolean> change) {
        return Store.unlessBusy(
                () -> Store.retrying(() -> store.transaction(tables -> change.apply(tables.waitingAtMost(2)))));
    }

    private void eraseKeys(List<UUID> hashes) {
        Collection<InboxRow> rows = store.tables().inbox().read(hashes).values();
        if (intent.dryRun()) {
            keys += rows.size();
            return;
        }
        int[] erased = {0};
        boolean done = unlessBusy(tables -> {
            List<UUID> over = new ArrayList<>();
            for (InboxRow row : tables.inbox().read(hashes).values()) {
                // Work cannot go on without the results of its steps, nor begin again without repeating them.
                if (row.hasJournal()) {
                    tables.inbox().move(row, InboxTransition.DISCARD, null);
                }
                if (row.hasJournal() || row.isFinal()) {
                    over.add(row.hash());
                }
            }
            tables.steps().delete(over);
            erased[0] = tables.erased().eraseKeys(hashes);
            return true;
        });
        store.tables().erased().eraseFirstRecords(hashes);
        keys += done ? erased[0] : 0;
        running += Math.max(0, rows.size() - (done ? erased[0] : 0));
    }

    private static <T> void inParts(List<T> all, Consumer<List<T>> action) {
        for (int from = 0; from < all.size(); from += AT_A_TIME) {
            action.accept(all.subList(from, Math.min(all.size(), from + AT_A_TIME)));
        }
    }

    /** The history gets no key, since that is what is being erased. */
    private Erasure eraseSelected(List<String> alsoOutOfReach) {
        String preview = found.uuid().toString();
        Assert.state(
                intent.preview() == null || preview.equals(intent.preview()),
                "Its keys or cases have changed since the preview, so nothing was erased. Look at a new preview");
        try {
            if (!intent.dryRun() && !postponed.isEmpty()) {
                store.inTransaction(tables -> tables.postponed()
                        .delete(scope.name(), List.copyOf(postponed.keySet()), Collections.max(postponed.values())));
            }
            parts.forEach(part -> erase(part.hashes(), part.cases()));
        } catch (InboxException e) {
            throw intent.dryRun()
                    ? e
                    : new InboxException(
                            "Stopped after " + keys + " key(s). It is safe to erase again. " + e.getMessage(), e);
        }
        if (!intent.dryRun() && keys + cases + postponed.size() > 0) {
            String note = "%s key(s) and %s case(s), of which %s were open%s. %s"
                    .formatted(
                            keys,
                            cases,
                            discarded,
                            postponed.isEmpty() ? "" : ", and " + postponed.size() + " postponed record(s)",
                            intent.why());
            store.tables().scopes().note(scope.name(), HistoryEntry.byPerson(intent.who(), "erase", note.strip()));
        }
        return new Erasure(
                keys,
                cases,
                discarded,
                inDoubt,
                postponed.size(),
                running,
                notFound,
                Stream.concat(outOfReach().stream(), alsoOutOfReach.stream()).toList(),
                preview);
    }

    private List<String> outOfReach() {
        List<String> places = new ArrayList<>();
        if (scope.compensationTopic() != null) {
            places.add("The source topic, and the compensation topic " + scope.compensationTopic()
                    + ", which keep records until their retention ends.");
        }
        long sends = store.tables().overview().backlog(scope.name()).sends().waiting();
        if (sends > 0) {
            places.add("The scope's " + sends
                    + " stored send(s), which stay until the broker has them or you discard them.");
        }
        places.add("Other scopes, your own tables, and the database's backups, logs and not yet reused space.");
        return places;
    }
}
