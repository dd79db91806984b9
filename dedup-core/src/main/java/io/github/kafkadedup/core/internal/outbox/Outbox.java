package io.github.kafkadedup.core.internal.outbox;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.internal.store.OutboxTable;
import io.github.kafkadedup.core.internal.store.RelayTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.Collection;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** The relays of one application's producers. */
public final class Outbox implements AutoCloseable {
    private static final Duration ABANDONED = Duration.ofSeconds(30);

    private final Store store;
    private final @Nullable String application;
    private final Scheduler scheduler;

    private final Map<String, Relay> byName = new ConcurrentHashMap<>();
    private final Map<String, Relay> byId = new ConcurrentHashMap<>();

    public Outbox(Store store, @Nullable String application, Scheduler scheduler) {
        this.store = store;
        this.application = application;
        this.scheduler = scheduler;
    }

    /** Producers with one name share a relay, which takes the newest one's settings. */
    @SuppressWarnings("ReferenceEquality")
    public void register(Publisher publisher) {
        Relay relay = relay(publisher);
        if (relay.publisher() != publisher) {
            Assert.isTrue(
                    relay.publisher().cluster().equals(publisher.cluster()),
                    () -> "The name " + publisher.name()
                            + " belongs to a producer for another cluster. Give each its own");
            closeIfOwn(relay.replace(publisher));
        }
    }

    @Nullable
    String application() {
        return application;
    }

    Tables tables() {
        return store.tables();
    }

    private Relay relay(Publisher publisher) {
        Relay known = byName.get(publisher.name());
        return known != null
                ? known
                : byName.computeIfAbsent(
                        publisher.name(),
                        name -> add(
                                digest(whose(publisher), name),
                                new RelayTable.Identity(digest("", publisher.cluster()), digest("", name)),
                                publisher));
    }

    /** Applications without names may share a database, and must not send each other's records. */
    private String whose(Publisher publisher) {
        return requireNonNullElseGet(application, publisher::cluster);
    }

    private Relay add(String id, RelayTable.Identity identity, Publisher publisher) {
        Relay relay = new Relay(id, identity, publisher, store, scheduler, this::handOver);
        byId.put(id, relay);
        relay.sweep();
        return relay;
    }

    private void handOver(Relay.Ready order, String id) {
        Optional.ofNullable(byId.get(id)).ifPresent(relay -> relay.announce(List.of(order)));
    }

    /** This and {@link #entry} make a stored format. */
    private static String digest(String one, String other) {
        return HexFormat.of().formatHex(new Hasher().text(one).text(other).digest(), 0, 8);
    }

    /** A send with neither a key nor a partition has no order to keep, so it gets one of its own. */
    OutboxTable.Entry entry(Sends.Stored send) {
        Relay relay = relay(send.publisher);
        Message message = send.message;
        byte[] key = message.bytes().key();
        UUID order = key == null && message.partition() == null
                ? UUID.randomUUID()
                : new Hasher()
                        .text(requireNonNullElse(application, relay.identity().cluster()))
                        .text(message.topic())
                        .part(key)
                        .part(key == null ? message.partition() : null)
                        .uuid();
        return new OutboxTable.Entry(relay.id, order, message);
    }

    void announce(List<OutboxTable.Entry> entries) {
        if (!entries.isEmpty()) {
            entries.stream()
                    .collect(Collectors.groupingBy(
                            OutboxTable.Entry::relay,
                            Collectors.mapping(
                                    entry -> new Relay.Ready(
                                            entry.order(), entry.message().topic()),
                                    Collectors.toList())))
                    .forEach((id, orders) -> {
                        Relay relay = requireNonNull(byId.get(id));
                        relay.announce(orders);
                        relay.keepPace();
                    });
        }
    }

    /**
     * Called for each relay with overdue sends. A deploy may have renamed its producer or the application, or changed the
     * brokers' addresses. Sends of this instance's scopes then go through a producer for that cluster, or of that name.
     */
    public void sweep(String id, Collection<String> scopes) {
        Relay own = byId.get(id);
        if (own != null) {
            own.sweep();
        } else if (!byName.isEmpty()) {
            store.tables()
                    .relays()
                    .ifAbandoned(id, scopes, ABANDONED)
                    .ifPresent(gone -> find(each -> each.equals(gone))
                            .or(() -> find(each -> each.cluster().equals(gone.cluster())))
                            .or(() -> find(each -> each.name().equals(gone.name())))
                            .ifPresent(other -> add(id, gone, other.publisher())));
        }
    }

    private Optional<Relay> find(Predicate<RelayTable.Identity> test) {
        return byName.values().stream()
                .filter(relay -> test.test(relay.identity()))
                .findFirst();
    }

    public void afterClockWentBack() {
        store.tables().deadlines().pullBackRelays(OrderLease.LENGTH);
    }

    /** Nobody looks for the sends of a relay that the database does not know. */
    public void retryRegistrations() {
        byId.values().stream().filter(relay -> !relay.isRegistered()).forEach(Relay::sweep);
    }

    public Optional<String> problem() {
        return byId.values().stream()
                .map(Relay::problem)
                .filter(Objects::nonNull)
                .findFirst();
    }

    public void awaitIdle(Duration patience) {
        byId.values().forEach(relay -> relay.awaitIdle(patience));
    }

    @Override
    public void close() {
        for (Relay relay : byId.values()) {
            relay.close();
            closeIfOwn(relay.publisher());
        }
    }

    /** The outboxes of tenants' databases use the same producers as the main one's. */
    private void closeIfOwn(Publisher publisher) {
        if (store.database().name() == null) {
            publisher.close();
        }
    }
}
