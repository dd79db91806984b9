package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.kafka.internal.cluster.ClusterAdmin;
import io.github.kafkadedup.kafka.internal.cluster.SharedClients;
import io.github.kafkadedup.kafka.internal.lanes.LaneMemory;
import io.github.kafkadedup.kafka.internal.sending.CompensationPublisher;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import org.apache.kafka.clients.admin.Admin;
import org.springframework.util.Assert;

/** The Kafka scopes of one deduplicator. A scope opens with its first subscription, and closes with its last. */
public final class OpenScopes implements EngineRegistry.Shared {
    private final EngineRegistry engines;
    private final SharedClients<Admin> admins =
            new SharedClients<>(ClusterAdmin::admin, old -> old.close(Duration.ZERO));
    private final SharedClients<Publisher> producers =
            new SharedClients<>(CompensationPublisher::producer, Publisher::close);
    private final LaneMemory memory = new LaneMemory();
    private final Map<String, Open> byName = new HashMap<>();

    private record Open(KafkaScope scope, List<Member> members) {}

    /**
     * A subscription that wants to feed a scope.
     *
     * @param owner the object whose code gets the records
     * @param code equal where that code is
     * @param isFixed whether all of the scope's owners join before any of them runs. Only then is a topic that none reads
     *     known to have no owner that is still to come
     */
    public record Member(
            Subscription subscription, KafkaScope.Definition definition, Object owner, Object code, boolean isFixed) {}

    private OpenScopes(EngineRegistry engines) {
        this.engines = engines;
    }

    public static OpenScopes of(EngineRegistry engines) {
        return engines.shared(OpenScopes.class, () -> new OpenScopes(engines));
    }

    @SuppressWarnings("ReferenceEquality")
    public synchronized KafkaScope join(Member member) {
        String name = member.definition().action().name();
        Open open = byName.get(name);
        boolean alone = true;
        if (open == null) {
            open = new Open(
                    new KafkaScope(
                            engines,
                            admins.new Share(),
                            producers.new Share(),
                            memory,
                            member.definition(),
                            member.subscription()),
                    new ArrayList<>());
            byName.put(name, open);
        } else {
            for (Member other : open.members()) {
                if (other.owner() != member.owner() || !other.code().equals(member.code())) {
                    requireSameWork(other, member);
                    alone = false;
                }
            }
            open.scope().add(member.subscription());
        }
        if (!alone || !member.isFixed()) {
            open.scope().keepCasesToTheirTopics();
        }
        open.members().add(member);
        return open.scope();
    }

    private static void requireSameWork(Member first, Member second) {
        Action action = first.definition().action();
        Subscription one = first.subscription();
        Subscription other = second.subscription();
        BiConsumer<Boolean, String> require = (holds, why) -> Assert.isTrue(
                holds,
                () -> "the scope " + action.name() + " already belongs to " + action.owner() + ", " + why
                        + ". Give each business action a scope of its own");
        List<String> differences = first.definition().differencesTo(second.definition());
        require.accept(differences.isEmpty(), "which differs in " + String.join(" and ", differences));
        require.accept(one.client().cluster().equals(other.client().cluster()), "which reads another cluster");
        if (mayShareATopic(one, other) || mayShareATopic(other, one)) {
            require.accept(
                    first.code().equals(second.code()),
                    "which may read the same topic, so each would skip what the other has run");
            require.accept(
                    Objects.equals(one.group(), other.group()),
                    "which may read the same topic in the group " + one.group()
                            + ", so each would skip what the other has run");
        }
    }

    private static boolean mayShareATopic(Subscription one, Subscription other) {
        return one.topics().isEmpty()
                ? other.topics().isEmpty()
                : one.topics().stream().anyMatch(other::mayRead);
    }

    /** Closes the subscription, and the scopes that only it feeds, once their running work has ended. */
    @SuppressWarnings("ReferenceEquality")
    public synchronized void leave(Subscription subscription) {
        for (Open open : List.copyOf(byName.values())) {
            if (!open.members().removeIf(member -> member.subscription() == subscription)) {
                continue;
            }
            if (open.members().isEmpty()) {
                byName.values().remove(open);
                open.scope().close();
            } else {
                open.scope().remove(subscription);
            }
        }
        subscription.close();
    }

    @Override
    public synchronized void close() {
        byName.values().stream()
                .flatMap(open -> open.members().stream())
                .map(Member::subscription)
                .distinct()
                .toList()
                .forEach(this::leave);
    }
}
