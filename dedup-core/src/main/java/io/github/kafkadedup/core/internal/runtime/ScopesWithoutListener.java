package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds this application's scopes that have cases, sends or postponed records, and no instance that would work them off. */
public final class ScopesWithoutListener {
    static final Duration BETWEEN_LOOKS = Duration.ofSeconds(10);

    private static final Logger LOG = LoggerFactory.getLogger(ScopesWithoutListener.class);

    private final Inbox main;
    private final TenantDatabases databases;
    private final @Nullable String application;
    private final Predicate<String> isOpenHere;
    private final Duration patience;
    private final Map<String, Absence> absences = new HashMap<>();
    private volatile Map<String, Backlog> found = Map.of();

    /** Nothing new comes to a scope without a listener, so a database that has nothing of it is not asked again. */
    private record Absence(Moment since, Set<Optional<String>> emptyIn) {}

    /** Takes how long a scope may go without one, as it does during a start-up. */
    ScopesWithoutListener(
            Inbox main,
            TenantDatabases databases,
            @Nullable String application,
            Predicate<String> isOpenHere,
            Duration patience) {
        this.main = main;
        this.databases = databases;
        this.application = application;
        this.isOpenHere = isOpenHere;
        this.patience = patience;
    }

    /** Returns what each had at the last look, by its name. */
    public Map<String, Backlog> found() {
        return found;
    }

    void look() {
        Tables tables = main.store().tables();
        List<String> absent = tables.scopes().of(application).stream()
                .filter(scope -> !isOpenHere.test(scope) && tables.instances().serving(scope) == 0)
                .toList();
        absences.keySet().retainAll(absent);
        Map<String, Backlog> now = new TreeMap<>();
        for (String scope : absent) {
            Absence absence = absences.computeIfAbsent(scope, unused -> new Absence(Moment.now(), new HashSet<>()));
            if (absence.since().isOlderThan(patience)) {
                inboxes()
                        .flatMap(inbox -> backlog(inbox, scope, absence).stream())
                        .reduce(Backlog::plus)
                        .ifPresent(backlog -> now.put(scope, backlog));
            }
        }
        now.values().stream()
                .filter(backlog -> !found.containsKey(backlog.scope()))
                .forEach(backlog -> LOG.warn(
                        "Scope {} has no listener in any instance, so {} open case(s), {} send(s) and {} postponed record(s) are left waiting."
                                + " Put @Deduplicated back until they are done, or decide them",
                        backlog.scope(),
                        backlog.total(),
                        backlog.sends().waiting(),
                        backlog.postponed().cases()));
        found = now;
    }

    private Stream<Inbox> inboxes() {
        return Stream.concat(
                Stream.of(main),
                databases.byName().values().stream()
                        .filter(each -> !each.isAway())
                        .flatMap(each -> Stream.ofNullable(each.inbox())));
    }

    private static Optional<Backlog> backlog(Inbox inbox, String scope, Absence absence) {
        Optional<String> database = Optional.ofNullable(inbox.database().name());
        if (absence.emptyIn().contains(database)) {
            return Optional.empty();
        }
        try {
            Backlog backlog = inbox.store().tables().overview().backlog(scope);
            if (!backlog.isEmpty()) {
                return Optional.of(backlog);
            }
            absence.emptyIn().add(database);
        } catch (InboxException e) {
            LOG.debug("Scope {} is looked at again{}", scope, inbox.database().where());
        }
        return Optional.empty();
    }
}
