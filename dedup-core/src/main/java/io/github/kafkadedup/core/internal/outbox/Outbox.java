package io.github.kafkadedup.core.internal.outbox;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.internal.store.OutboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.key.Hasher;
import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.Sends;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** The relays of one application's producers. */
public final class Outbox implements AutoCloseable {
    private static final Duration ABANDONED = Duration.ofSeconds(30);

    private final Store store;
    private final @Nullable String application;
    private final Executor threads;
    private final Compaction compaction;
    private final Map<String, Relay> byName = new ConcurrentHashMap<>();
    private final Map<String, Relay> byId = new ConcurrentHashMap<>();

    public Outbox(Store store, @Nullable String application, Executor threads) {
        this.store = store;
        this.application = application;
        this.threads = threads;
        this.compaction = new Compaction(store);
    }

    /** Producers with one name share a relay. */
    public void register(Publisher publisher) {
        Publisher first = relay(publisher).publisher;
        Assert.isTrue(
                first.cluster().equals(publisher.cluster()),
                () -> "The name " + publisher.name() + " belongs to a producer for another cluster. Give each its own");
    }

    private Relay relay(Publisher publisher) {
        Relay known = byName.get(publisher.name());
        return known != null
                ? known
                : byName.computeIfAbsent(publisher.name(), name -> {
                    // Applications without names may share a database, and must not send each other's records.
                    String whose = requireNonNullElse(application, publisher.cluster());
                    return add(digest(whose, name), digest(whose, publisher.cluster()), publisher);
                });
    }

    private Relay add(String id, String cluster, Publisher publisher) {
        Relay relay = new Relay(id, cluster, publisher, store, threads, compaction);
        byId.put(id, relay);
        relay.sweep();
        return relay;
    }

    /** This and {@link #entry} make a stored format. */
    private static String digest(String one, String other) {
        return HexFormat.of().formatHex(new Hasher().text(one).text(other).digest(), 0, 8);
    }

    /** A send with neither a key nor a partition has no order to keep, so it gets one of its own. */
    OutboxTable.Entry entry(Sends.Stored send) {
        String relay = relay(send.publisher()).id;
        Message message = send.message();
        byte[] key = message.bytes().key();
        UUID order = key == null && message.partition() == null
                ? UUID.randomUUID()
                : new Hasher()
                        .text(relay)
                        .text(message.topic())
                        .part(key)
                        .part(key == null ? message.partition() : null)
                        .uuid();
        return new OutboxTable.Entry(relay, order, message);
    }

    void announce(List<OutboxTable.Entry> entries) {
        if (!entries.isEmpty()) {
            entries.stream()
                    .collect(Collectors.groupingBy(
                            OutboxTable.Entry::relay,
                            Collectors.mapping(OutboxTable.Entry::order, Collectors.toList())))
                    .forEach((id, orders) -> requireNonNull(byId.get(id)).announce(orders));
        }
    }

    /** Called for each relay with overdue sends. Those of a producer that a deploy has renamed go through one for its cluster. */
    public void sweep(String id) {
        Relay own = byId.get(id);
        if (own != null) {
            own.sweep();
        } else if (!byName.isEmpty()) {
            store.tables()
                    .relays()
                    .clusterIfAbandoned(id, ABANDONED)
                    .flatMap(cluster -> byName.values().stream()
                            .filter(each -> each.cluster.equals(cluster))
                            .findFirst())
                    .ifPresent(other -> add(id, other.cluster, other.publisher));
        }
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
        byId.values().forEach(Relay::close);
    }
}
