package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.core.internal.transaction.TenantAway;
import io.github.kafkadedup.core.spi.content.TenantNames;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.Assert;

/**
 * The databases that the application lists for its tenants. The idle ones are visited in turn, two a second however many there are, to
 * find what another instance or a person has left there.
 */
public final class TenantDatabases {
    private static final Logger LOG = LoggerFactory.getLogger(TenantDatabases.class);
    private static final Duration BETWEEN_LISTINGS = Duration.ofSeconds(2);
    private static final Duration BETWEEN_TURNS = Duration.ofMillis(500);

    /** A visit that takes longer may hang, and keeps no other waiting. */
    private static final Duration USUAL_VISIT = Duration.ofSeconds(2);

    private static final int USUAL_VISITS_AT_ONCE = 2;
    private static final int MOST_HANGING = 16;

    private final @Nullable Tenants tenants;
    private final InboxOpener opener;
    private final NavigableMap<String, TenantDatabase> byName = new ConcurrentSkipListMap<>();
    private final Scheduler.Job urgent;
    private String lastInTurn = "";

    /** Takes null for an application without tenants. */
    TenantDatabases(@Nullable Tenants tenants, InboxOpener opener) {
        this.tenants = tenants;
        this.opener = opener;
        Scheduler scheduler = opener.scheduler();
        urgent = scheduler.jobApart("the tenants' databases", Scheduler.once(this::visitUrgent));
        if (areGiven()) {
            list();
            scheduler
                    .jobApart("the list of the tenants' databases", Scheduler.once(this::list))
                    .every(BETWEEN_LISTINGS);
            scheduler
                    .job(Scheduler.Pool.INTERRUPTS, "the tenants' databases", Scheduler.once(this::takeTurn))
                    .every(BETWEEN_TURNS);
        }
    }

    /** Tells whether the application has any way to list some. */
    public boolean areGiven() {
        return tenants != null;
    }

    public Map<String, TenantDatabase> byName() {
        return Collections.unmodifiableMap(byName);
    }

    /** Returns those that have been opened. */
    public Stream<Inbox> inboxes() {
        return byName.values().stream().map(TenantDatabase::inbox).filter(Objects::nonNull);
    }

    /** Waits for it to be opened. */
    public Inbox inbox(String name) {
        TenantDatabase database = byName.get(name);
        Assert.isTrue(database != null, () -> "Tenants.databases does not list " + Text.line(name, 100));
        database.awaitOpening(Duration.ofSeconds(30));
        return Optional.ofNullable(database.inbox())
                .orElseThrow(() -> new InboxException(
                        new TenantAway(requireNonNullElse(database.problem(), "It does not answer"), null)));
    }

    private void list() {
        Map<String, DataSource> listed = Map.copyOf(requireNonNull(tenants).databases());
        listed.keySet()
                .forEach(name -> TenantNames.of(name, "The name '" + Text.line(name, 100) + "' in Tenants.databases"));
        for (TenantDatabase known : List.copyOf(byName.values())) {
            if (!known.source.equals(listed.get(known.name))) {
                byName.remove(known.name);
                known.close();
                LOG.info(
                        "The database {} is no longer listed{}",
                        known.name,
                        listed.containsKey(known.name) ? " with that data source" : "");
            }
        }
        listed.forEach((name, source) ->
                byName.computeIfAbsent(name, unused -> new TenantDatabase(name, source, opener, urgent::start)));
    }

    /** Throws {@link TenantAway} for one that is not listed, or cannot be used. */
    void awaitOpening(String name, Duration patience) {
        TenantDatabase database = byName.get(name);
        if (database == null) {
            throw new TenantAway("Tenants.databases does not list their database, " + Text.line(name, 100), null);
        }
        database.awaitOpening(patience);
        if (database.isAway()) {
            throw new TenantAway("Their database, " + name + ", cannot be used: " + database.problem(), null);
        }
    }

    void visitUrgent() {
        long running = byName.values().stream()
                .filter(each -> each.isVisitedFor(USUAL_VISIT) && !each.isInUse())
                .count();
        // The visit that has just ended and called this may still count.
        byName.values().stream()
                .filter(TenantDatabase::needsVisit)
                .limit(Math.max(0, USUAL_VISITS_AT_ONCE + 1 - running))
                .forEach(TenantDatabase::visit);
    }

    private void takeTurn() {
        urgent.start();
        boolean tooManyHang = byName.values().stream()
                        .filter(each -> each.isAway() && each.isVisitedFor(Duration.ofDays(1)))
                        .count()
                >= MOST_HANGING;
        Stream.concat(
                        byName.tailMap(lastInTurn, false).values().stream(),
                        byName.headMap(lastInTurn, true).values().stream())
                .filter(each ->
                        opener.scopes().findAny().isPresent() && !each.isInUse() && !(tooManyHang && each.isAway()))
                .findFirst()
                .ifPresent(next -> {
                    lastInTurn = next.name;
                    next.visit();
                });
    }
}
