package io.github.kafkadedup.core;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.internal.admin.Eraser;
import io.github.kafkadedup.core.internal.admin.KeyImport;
import io.github.kafkadedup.core.internal.admin.KeySpellings;
import io.github.kafkadedup.core.internal.admin.LossDeclaration;
import io.github.kafkadedup.core.internal.admin.PartialSearch;
import io.github.kafkadedup.core.internal.admin.Resetter;
import io.github.kafkadedup.core.internal.admin.TenantMove;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Migration;
import io.github.kafkadedup.core.internal.purge.Purge;
import io.github.kafkadedup.core.internal.rules.Choices;
import io.github.kafkadedup.core.internal.rules.LossRules;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseQueries;
import io.github.kafkadedup.core.internal.store.KeySearch;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.TimelineTable;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.operator.Activity;
import io.github.kafkadedup.core.operator.CaseLine;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.operator.Erasure;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.operator.Loss;
import io.github.kafkadedup.core.operator.Move;
import io.github.kafkadedup.core.operator.Postponed;
import io.github.kafkadedup.core.operator.Recovery;
import io.github.kafkadedup.core.operator.Reset;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.content.TenantNames;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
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

    /**
     * Everything about one case, with the steps that its work has come to and the first records that wait behind it.
     *
     * @param conflict for an open CONFLICT that has a first record, once the application has compared the two
     * @param choices the decisions that fit the case, and what each would do
     */
    public record Detail(
            Case parked,
            @Nullable KeyStatus status,
            Original original,
            List<Case.Event> history,
            List<Case> behind,
            List<Case.JournalEntry> steps,
            @Nullable Conflict conflict,
            Map<Decision, String> choices) {}

    /** What is known about a message id or business key. */
    public record Found(List<KeyStatus> keys, List<Case> cases) {
        /** Tells whether neither a key nor a case was found. */
        public boolean isEmpty() {
            return keys.isEmpty() && cases.isEmpty();
        }
    }

    /**
     * What a search of some of a scope's keys has found.
     *
     * @param backTo how far back it has looked, or null if there are no older keys
     */
    public record Recent(Found found, @Nullable Instant backTo) {}

    /**
     * The selected cases that have one reason and one kind of error.
     *
     * @param differences for conflicts the {@linkplain Conflict#names names} of what differs, and otherwise empty
     */
    public record Group(Reason reason, String error, long cases, String differences) {}

    /** How much a purge deleted. */
    public record Purged(long rows, long cases) {}

    /** Opens the inbox in the connection's own schema. Under Spring Boot, use the bean instead. */
    public Operator(DataSource dataSource) {
        this(dataSource, null);
    }

    /**
     * Opens the inbox in the given schema, or with null in the connection's own.
     *
     * @throws IllegalStateException if the tables are missing, or of an older version
     */
    public Operator(DataSource dataSource, @Nullable String schema) {
        this(new Store(Database.open(dataSource, schema, new Scheduler()), SteadyClock.SYSTEM));
        new Migration(store.database()).prepare(false);
    }

    Operator(Store store) {
        this.store = store;
        queries = store.tables().caseQueries();
    }

    /** Returns all scopes that the database knows, of any application. */
    public List<ScopeInfo> scopes() {
        return store.tables().scopes().all();
    }

    /** Returns one scope, as its application last described it. */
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

    /** Returns the name under which the application lists this database among its tenants'. It is empty for the main one. */
    public Optional<String> database() {
        return scopes().stream()
                .map(ScopeInfo::database)
                .filter(Objects::nonNull)
                .findFirst();
    }

    /** Counts a scope's postponed records for the hundred tenants that have waited longest, or for one. Only the main database has any. */
    public List<Postponed> postponed(String scope, @Nullable String tenant) {
        return store.tables().postponed().byTenant(scope(scope).name(), tenant, MOST_FOUND);
    }

    /** Counts a scope's open cases by reason. */
    public Backlog backlog(String scope) {
        return backlog(scope, null);
    }

    /** As {@link #backlog(String)}, for one tenant or, with null, for all. */
    public Backlog backlog(String scope, @Nullable String tenant) {
        return store.tables().overview().backlog(scope(scope).name(), tenant);
    }

    /**
     * Looks up a business key, a message id, a position, or a key as {@link Delivery#key()} gives it. The parts of a
     * business key may also come as one text, with bars, spaces or commas between them. Where nothing is found, {@link
     * ScopeInfo#meaningOfNoMatch} says what follows from that.
     */
    public Found find(String scope, List<String> parts) {
        String name = scope(scope).name();
        Set<UUID> keys = KeySpellings.lookUp(store.tables().keySearch(), name, parts);
        return keys.isEmpty()
                ? new Found(List.of(), List.of())
                : new Found(store.tables().inbox().statuses(keys), views(queries.ofKeys(name, keys, MOST_FOUND)));
    }

    /** Looks for keys whose readable form has each of the words. This reads the whole scope, and gives the first hundred. */
    public Found search(String scope, String words) {
        String name = scope(scope).name();
        List<String> each = KeySpellings.words(words);
        KeySearch search = store.tables().waitingAtMost(300).keySearch();
        return new Found(
                search.keysWithWords(name, each, 0, Long.MAX_VALUE, MOST_FOUND),
                views(search.casesWithWords(name, each, MOST_FOUND)));
    }

    /**
     * As {@link #search}, but it reads the latest keys first, and only for a moment. Pass null to begin, which also looks at the
     * cases, and then each answer's {@code backTo} to go on.
     */
    public Recent searchRecent(String scope, String words, @Nullable Instant before) {
        PartialSearch search = new PartialSearch(
                store.tables().keySearch(), scope(scope).name(), KeySpellings.words(words), MOST_FOUND);
        List<KeyStatus> keys = new ArrayList<>();
        long reached = search.backFrom(before == null ? Long.MAX_VALUE : before.toEpochMilli(), keys);
        List<Case> cases =
                before != null ? List.of() : views(search.search().casesWithWords(scope, search.words(), MOST_FOUND));
        return new Recent(new Found(keys, cases), reached == 0 ? null : Instant.ofEpochMilli(reached));
    }

    /** Returns a page of cases, oldest first. Pass the last id of one page to get the next, and 0 for the first. */
    public List<Case> cases(CaseFilter filter, long afterId, int limit) {
        requireKnownScope(filter);
        return views(store.tables().caseLists().page(filter, afterId, checkedPage(limit)));
    }

    /** Returns a page of closed cases, the last to be closed first. Pages work as for {@link #cases}. */
    public List<Case> closedCases(String scope, long afterId, int limit) {
        return closedCases(scope, null, afterId, limit);
    }

    /** As {@link #closedCases(String, long, int)}, for one tenant or, with null, for all. */
    public List<Case> closedCases(String scope, @Nullable String tenant, long afterId, int limit) {
        return views(store.tables()
                .caseLists()
                .closed(scope(scope).name(), tenant, get(afterId).orElse(null), checkedPage(limit)));
    }

    private static int checkedPage(int limit) {
        Assert.isTrue(limit >= 1 && limit <= 10_000, "A page has 1 to 10,000 cases");
        return limit;
    }

    /** Adds to each case of a page which case it waits behind, how it has ended, and what differs in a conflict. */
    public List<CaseLine> describe(List<Case> cases) {
        return store.tables().caseLists().lines(cases);
    }

    /** Counts the cases that were opened and closed in each of the last stretches of time. */
    public List<Activity> activity(String scope, Duration stretch, int stretches) {
        Assert.isTrue(
                stretch.toSeconds() >= 1 && stretches >= 1 && stretches <= 1000,
                "Count 1 to 1,000 stretches of a second or more");
        return store.tables().caseLists().activity(scope(scope).name(), stretch, stretches);
    }

    /** Counts the selected cases by reason, by their error up to its first colon, and by what differs in a conflict. */
    public List<Group> groups(CaseFilter filter) {
        requireKnownScope(filter);
        return store.tables().caseLists().groups(filter, Group::new);
    }

    private void requireKnownScope(CaseFilter filter) {
        if (filter.scope() != null) {
            scope(filter.scope());
        }
    }

    /** Returns the case with this number, open or closed, unless it has been purged. */
    public Optional<Case> get(long id) {
        return Optional.ofNullable(queries.byId(id)).map(StoredCase::view);
    }

    /** Returns the case of the record at {@code topic/partition/offset/timestamp}, if it has one. */
    public Optional<Case> at(String scope, String position) {
        return Optional.ofNullable(queries.at(scope, position)).map(StoredCase::view);
    }

    /** Returns a case with its record, its history, its steps and the decisions that fit it. */
    public Optional<Detail> show(long id) {
        return Optional.ofNullable(queries.byId(id)).map(this::detail);
    }

    private Detail detail(StoredCase stored) {
        Case parked = stored.view();
        boolean open = stored.state().open();
        List<Case> queue = stored.order() == null ? List.of() : views(queries.inOrder(stored.order(), MOST_FOUND));
        KeyStatus status = store.tables().inbox().status(parked.key().hash()).orElse(null);
        List<StepEntry> steps =
                open ? store.tables().steps().journal(stored.replayKey().hash()) : List.of();
        return new Detail(
                parked,
                status,
                queries.original(parked.id()),
                queries.history(parked.id()),
                queue.stream().filter(other -> other.id() > parked.id()).toList(),
                steps.stream().map(StepEntry::view).toList(),
                open ? queries.conflict(parked.id()) : null,
                Choices.of(parked, status, scope(parked.scope()).hasReconciler()));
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
        return refusedSends(scope, null, afterId, limit);
    }

    /** As {@link #refusedSends(String, long, int)}, for one tenant or, with null, for all. */
    public List<RefusedSend> refusedSends(String scope, @Nullable String tenant, long afterId, int limit) {
        Assert.isTrue(limit >= 1 && limit <= MOST_FOUND, "A page has 1 to " + MOST_FOUND + " sends");
        String name = scope(scope).name();
        return store.tables().refusals().page(name, tenant, afterId, limit);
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

    /**
     * Deletes what is older than the scope's retention, as the application does by itself. Under {@code auto} only the broker can
     * tell which records may still come. So their keys are left to the application, whose next purge this brings forward.
     */
    public Purged purge(String scope, Consumer<Purged> progress) {
        Duration retention = scope(scope).retention();
        if (retention == null) {
            return new Purged(0, 0);
        }
        boolean asksBroker = !store.tables().scopes().hasFixedRetention(scope);
        if (asksBroker) {
            store.tables().scopes().nextPurgeIn(scope, Duration.ZERO);
        }
        Purge purge = new Purge(store, scope, retention, position -> asksBroker);
        while (purge.step()) {
            progress.accept(new Purged(purge.rows(), purge.cases()));
        }
        return new Purged(purge.rows(), purge.cases());
    }

    /**
     * Removes the labels, ids, results, messages, notes and bytes of some keys and their cases, and keeps their hashes, so that a
     * copy is still a duplicate. Open cases are discarded.
     *
     * @param keys each as {@link #find} takes it
     */
    public Erasure erase(String scope, List<List<String>> keys, Intent intent) {
        return new Eraser(store, scope(scope), intent).ofKeys(keys);
    }

    /** As {@link #erase}, for all records with one Kafka key, given as text. This reads the whole scope. */
    public Erasure eraseKafkaKey(String scope, String kafkaKey, Intent intent) {
        return new Eraser(store, scope(scope), intent).ofKafkaKey(kafkaKey);
    }

    /** As {@link #erase}, for all that a tenant has in the scope, its postponed records among it. This reads the whole scope. */
    public Erasure eraseTenant(String scope, String tenant, Intent intent) {
        return new Eraser(store, scope(scope), intent).ofTenant(TenantNames.of(tenant, "The tenant"));
    }

    /**
     * Takes a tenant's keys, cases, journals and stored sends, of all scopes, to another database, while the application runs. From now on the
     * tenant's records are postponed, until {@link Tenants#databaseOf} names the new database. Copy its own rows in between.
     *
     * @throws IllegalStateException if the application has not opened the other database, or the tenant's work does not end
     */
    public Move move(String tenant, Operator to, Intent intent) {
        return new TenantMove(store, to.store, TenantNames.of(tenant, "The tenant"), intent).run();
    }

    /**
     * Forgets all of a scope's keys and closed cases, so that a rewind runs every record again.
     *
     * @throws IllegalStateException while the scope has open cases, or is running anywhere. Only the main database knows that, so reset it in front of the tenants' databases
     */
    public Reset reset(String scope, Intent intent) {
        return new Resetter(store, scope(scope), intent).run();
    }

    /**
     * Tells whether some instance takes work for the scope. Only the main database knows. An instance that has died counts for 30 seconds
     * more, and one of the first release does not count.
     */
    public boolean hasListener(String scope) {
        return store.tables().instances().serving(scope) > 0;
    }

    /** Returns what the scope's database lost when it last went back in time, and how much of that is still to be read again. */
    public Optional<Loss> loss(String scope) {
        TimelineTable timelines = store.tables().timelines();
        return LossRules.loss(timelines.read(scope(scope).name()), timelines.progress(scope));
    }

    /**
     * Declares that the database has gone back in time, where the library cannot notice it because the offsets have been moved.
     *
     * @param since the timestamp of the oldest record whose work may be lost
     */
    public Recovery recover(String scope, Instant since, Intent intent) {
        return new LossDeclaration(store, scope(scope), since, intent).run();
    }

    /** Returns the scope's last hundred erasures, resets, losses and key changes, the latest first. */
    public List<Case.Event> history(String scope) {
        return store.tables().scopes().history(scope(scope).name(), MOST_FOUND);
    }

    /** Makes a scope known before its application has ever started, so that keys can be imported into it. */
    public void createScope(String name, KeySource keySource, int keyParts) {
        ScopeInfo scope =
                new ScopeInfo(Action.checkedName(name), keySource, "", keyParts, false, null, null, null, false, null);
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
        return new KeyImport(store, scope(scope)).run(keys);
    }

    private static List<Case> views(List<StoredCase> cases) {
        return cases.stream().map(StoredCase::view).toList();
    }
}
