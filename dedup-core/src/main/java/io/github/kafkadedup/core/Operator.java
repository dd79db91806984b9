package io.github.kafkadedup.core;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.internal.cases.KeySpellings;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Migration;
import io.github.kafkadedup.core.internal.purge.Purge;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseQueries;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.key.Fingerprint;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.key.Text;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Operation;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * Looks into the inbox and decides cases. It needs only the database, so it works while the application is down.
 *
 * <p>Methods that take a scope throw {@link IllegalArgumentException} for one that the database does not know.
 */
public final class Operator {
    private static final int PAGE = 500;
    private static final int MOST_FOUND = 100;

    private final Store store;
    private final CaseQueries queries;

    /** Everything about one case, with the steps that its work has come to and the first records that wait behind it. */
    public record Detail(
            Case parked,
            @Nullable KeyStatus status,
            Original original,
            List<Case.Event> history,
            List<Case> behind,
            List<Case.JournalEntry> steps) {}

    /** What is known about a message id or business key. */
    public record Found(List<KeyStatus> keys, List<Case> cases) {
        public boolean isEmpty() {
            return keys.isEmpty() && cases.isEmpty();
        }
    }

    /** The selected cases that have one reason and one kind of error. */
    public record Group(Reason reason, String error, long cases) {}

    /** How much a purge deleted. */
    public record Purged(long rows, long cases) {}

    public Operator(DataSource dataSource) {
        this(new Store(new Database(dataSource)));
        new Migration(store.database()).prepare(false);
    }

    Operator(Store store) {
        this.store = store;
        queries = store.tables().caseQueries();
    }

    public List<ScopeInfo> scopes() {
        return store.tables().scopes().all();
    }

    public ScopeInfo scope(String name) {
        List<ScopeInfo> known = scopes();
        return known.stream()
                .filter(scope -> scope.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("There is no scope '" + Text.line(name, 100)
                        + "'. This database has "
                        + (known.isEmpty()
                                ? "none yet"
                                : known.stream().map(ScopeInfo::name).collect(joining(", ")))));
    }

    /** Counts a scope's open cases by reason. */
    public Backlog backlog(String scope) {
        String name = scope(scope).name();
        return store.tables().overview().backlog(name);
    }

    /**
     * Looks up a business key, a message id, a position, or a key as {@link Delivery#key()} gives it. The parts of a
     * business key may also come as one text, with bars, spaces or commas between them. Where nothing is found, {@link
     * ScopeInfo#meaningOfNoMatch} says what follows from that.
     */
    public Found find(String scope, List<String> parts) {
        String name = scope(scope).name();
        String label = Key.label(parts).strip();
        List<Set<UUID>> candidates = KeySpellings.candidates(name, parts);
        queries.ofMessageIdOrPosition(name, label, MOST_FOUND)
                .forEach(stored -> candidates.get(0).add(stored.view().key().hash()));
        Found found = found(name, candidates.get(0));
        return found.isEmpty() ? found(name, candidates.get(1)) : found;
    }

    private Found found(String scope, Set<UUID> keys) {
        List<KeyStatus> anywhere = store.tables().inbox().statuses(keys);
        return new Found(
                anywhere.stream().filter(key -> key.scope().equals(scope)).toList(),
                views(queries.ofKeys(scope, keys, MOST_FOUND)));
    }

    /** Looks for keys whose readable form has each of the words. This reads the whole scope, and gives the first hundred. */
    public Found search(String scope, String words) {
        String name = scope(scope).name();
        List<String> each = KeySpellings.words(words);
        return new Found(
                store.tables().waitingAtMost(300).inbox().withWords(name, each, MOST_FOUND),
                views(queries.withWords(name, each, MOST_FOUND)));
    }

    /** Returns a page of cases, oldest first. Pass the last id of one page to get the next, and 0 for the first. */
    public List<Case> cases(CaseFilter filter, long afterId, int limit) {
        Assert.isTrue(limit >= 1 && limit <= 10_000, "A page has 1 to 10,000 cases");
        requireKnownScope(filter);
        return views(queries.page(filter, afterId, limit));
    }

    /** Counts the selected cases by reason and by their error up to its first colon, which is the exception's class. */
    public List<Group> groups(CaseFilter filter) {
        requireKnownScope(filter);
        return queries.groups(filter, Group::new);
    }

    private void requireKnownScope(CaseFilter filter) {
        if (filter.scope() != null) {
            scope(filter.scope());
        }
    }

    public Optional<Case> get(long id) {
        return Optional.ofNullable(queries.byId(id)).map(StoredCase::view);
    }

    public Optional<Case> at(String scope, String position) {
        return Optional.ofNullable(queries.at(scope, position)).map(StoredCase::view);
    }

    public Optional<Detail> show(long id) {
        return Optional.ofNullable(queries.byId(id)).map(stored -> {
            List<Case> line = stored.order() == null ? List.of() : views(queries.inOrder(stored.order(), MOST_FOUND));
            return new Detail(
                    stored.view(),
                    store.tables().inbox().status(stored.view().key().hash()).orElse(null),
                    queries.original(id),
                    queries.history(id),
                    line.stream().filter(other -> other.id() > id).toList(),
                    (stored.state().open()
                                    ? store.tables()
                                            .steps()
                                            .journal(stored.replayKey().hash())
                                    : List.<StepEntry>of())
                            .stream().map(StepEntry::view).toList());
        });
    }

    /** Decides a case as the snapshot shows it. It never touches a later attempt, nor overrules a later decision. */
    public Decision.Result decide(Case judged, Decision decision, String who, String why) {
        return decisions(decision, who, why).submit(judged);
    }

    /** Prepares one decision for many cases. */
    public BulkDecision decisions(Decision decision, String who, String why) {
        Assert.hasText(who, "A decision needs the name of whoever makes it");
        return new BulkDecision(this, store, decision, who, why);
    }

    /** Visits the cases that the filter selects now, a page at a time. Those opened meanwhile are left out. */
    public void forEach(CaseFilter filter, Consumer<Case> visitor) {
        long last = queries.lastId();
        for (long after = 0; after < last; ) {
            List<Case> page = cases(filter, after, PAGE);
            page.stream().filter(parked -> parked.id() <= last).forEach(visitor);
            after = page.size() < PAGE ? last : page.get(PAGE - 1).id();
        }
    }

    /** Returns a page of the scope's sends that the broker has refused, oldest first. Pages work as for {@link #cases}. */
    public List<RefusedSend> refusedSends(String scope, long afterId, int limit) {
        Assert.isTrue(limit >= 1 && limit <= MOST_FOUND, "A page has 1 to " + MOST_FOUND + " sends");
        String name = scope(scope).name();
        return store.tables().refusals().page(name, afterId, limit);
    }

    /** Has a refused send tried again now. Returns false if no send with this id is refused. */
    public boolean retrySend(long id) {
        Optional<UUID> order = store.tables().refusals().orderOf(id);
        order.ifPresent(store.tables().refusals()::retryNow);
        return order.isPresent();
    }

    /** Deletes a refused send for good, and lets those behind it go on. Returns false if no send with this id is refused. */
    public boolean discardSend(long id) {
        return store.transaction(tables -> {
            Optional<UUID> order = tables.refusals().orderOf(id);
            if (order.isPresent()) {
                tables.outbox().delete(List.of(id));
                tables.refusals().delete(List.of(order.get()));
            }
            return order.isPresent();
        });
    }

    /** Deletes what is older than the scope's retention, as the application does by itself. */
    public Purged purge(String scope, Consumer<Purged> progress) {
        Duration retention = scope(scope).retention();
        if (retention == null) {
            return new Purged(0, 0);
        }
        Purge purge = new Purge(store, scope, retention, position -> false);
        while (purge.step()) {
            progress.accept(new Purged(purge.rows(), purge.cases()));
        }
        return new Purged(purge.rows(), purge.cases());
    }

    /** Makes a scope known before its application has ever started, so that keys can be imported into it. */
    public void createScope(String name, KeySource keySource, int keyParts) {
        ScopeInfo scope = new ScopeInfo(Action.checkedName(name), keySource, "", keyParts, false, null, null);
        store.inTransaction(tables -> {
            if (tables.scopes().find(name).isEmpty()) {
                tables.scopes().insert(scope);
            }
        });
    }

    /**
     * Records keys as SUCCEEDED that were handled elsewhere. Keys that the inbox has already are left as they are.
     *
     * @param keys the parts of each key, at most 5,000 keys
     * @return how many were new
     */
    public int importKeys(String scope, List<? extends List<?>> keys) {
        Assert.isTrue(keys.size() <= 5000, "Import at most 5,000 keys at a time");
        ScopeInfo known = scope(scope);
        Map<UUID, Operation> operations = new TreeMap<>();
        for (List<?> parts : keys) {
            Assert.isTrue(!parts.isEmpty() && parts.stream().noneMatch(Key::isMissing), "A key has a blank part");
            Assert.isTrue(
                    known.keyParts() == 0 || known.keyParts() == parts.size(),
                    () -> "The keys of scope " + scope + " have " + known.keyParts() + " parts ("
                            + known.keyDefinition() + "), but these have " + parts.size());
            Key key = Key.of(scope, known.keySource(), parts);
            operations.put(key.hash(), Operation.ofCall(key, Fingerprint.NONE));
        }
        return operations.isEmpty()
                ? 0
                : Store.retrying(() -> store.transaction(tables -> {
                    Set<UUID> present = tables.inbox().read(operations.keySet()).keySet();
                    List<Operation> fresh = operations.values().stream()
                            .filter(o -> !present.contains(o.hash()))
                            .toList();
                    if (!fresh.isEmpty()) {
                        tables.inbox().insert(fresh, new InboxTable.Terms(scope, InboxTransition.COUNT_AS_DONE));
                    }
                    return fresh.size();
                }));
    }

    private static List<Case> views(List<StoredCase> cases) {
        return cases.stream().map(StoredCase::view).toList();
    }
}
