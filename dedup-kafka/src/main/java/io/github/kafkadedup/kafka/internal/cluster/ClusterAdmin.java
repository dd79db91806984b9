package io.github.kafkadedup.kafka.internal.cluster;

import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.CreateTopicsResult;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a scope asks of the cluster: how long its topics keep records, and a compensation topic. */
public final class ClusterAdmin {
    private static final Logger LOG = LoggerFactory.getLogger(ClusterAdmin.class);
    private static final int PATIENCE_MS = 4000;
    private static final Duration SHORTEST = Duration.ofDays(7);
    private static final long CENTURY_MS = Duration.ofDays(36_500).toMillis();

    private final Supplier<Admin> admin;

    public ClusterAdmin(SharedClients<Admin>.Share admins, Supplier<ClientSettings> client) {
        admin = () -> admins.get(client.get().shared());
    }

    public static Admin admin(Map<String, Object> shared) {
        Map<String, Object> settings = new HashMap<>(shared);
        settings.putAll(Map.of("request.timeout.ms", PATIENCE_MS, "default.api.timeout.ms", PATIENCE_MS));
        return Admin.create(settings);
    }

    /** Returns the topic's id, or null if there is no such topic. */
    public @Nullable String topicId(String topic) {
        TopicDescription description = describe(topic);
        return description == null ? null : description.topicId().toString();
    }

    /** Returns 0 if there is no such topic. */
    public int partitions(String topic) {
        TopicDescription description = describe(topic);
        return description == null ? 0 : description.partitions().size();
    }

    /** Tells whether the broker is known to refuse our writes. A producer would log each of its own tries. */
    public boolean refusesWrites(String topic) {
        try {
            TopicDescription description = describe(topic);
            Set<AclOperation> allowed = description == null ? null : description.authorizedOperations();
            return allowed != null && !allowed.isEmpty() && !allowed.contains(AclOperation.WRITE);
        } catch (KafkaException e) {
            return e.getCause() instanceof AuthorizationException;
        }
    }

    private @Nullable TopicDescription describe(String topic) {
        try {
            return await(admin.get()
                            .describeTopics(
                                    List.of(topic), new DescribeTopicsOptions().includeAuthorizedOperations(true))
                            .allTopicNames())
                    .get(topic);
        } catch (KafkaException e) {
            if (e.getCause() instanceof UnknownTopicOrPartitionException) {
                return null;
            }
            throw e;
        }
    }

    /** Returns the first offset that the partition still has. One that is gone has none. */
    public long firstOffset(TopicPartition partition) {
        TopicDescription description = describe(partition.topic());
        return description == null || description.partitions().size() <= partition.partition()
                ? Long.MAX_VALUE
                : offsets(List.of(partition), OffsetSpec.earliest()).getOrDefault(partition, 0L);
    }

    public Set<String> topics() {
        return await(admin.get().listTopics().names());
    }

    /** Leaves out the partitions for which the group has committed nothing. */
    public Map<TopicPartition, OffsetAndMetadata> committed(String group) {
        Map<TopicPartition, OffsetAndMetadata> offsets =
                new HashMap<>(await(admin.get().listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata()));
        offsets.values().removeIf(Objects::isNull);
        return offsets;
    }

    /** Asks for one kind of offset in each partition. There is none for a time after the last record. */
    public Map<TopicPartition, Long> offsets(Collection<TopicPartition> partitions, OffsetSpec which) {
        return await(admin.get()
                        .listOffsets(partitions.stream().collect(Collectors.toMap(each -> each, each -> which)))
                        .all())
                .entrySet()
                .stream()
                .filter(each -> each.getValue().offset() >= 0)
                .collect(Collectors.toMap(
                        Map.Entry::getKey, each -> each.getValue().offset()));
    }

    /**
     * Returns how long some topics can deliver a record again, or empty for ever or where nobody can tell.
     *
     * @param topics picks them, if need be from all that the cluster has
     */
    public Optional<Duration> repeatWindow(Function<Supplier<Set<String>>, Set<String>> topics) {
        try {
            List<ConfigResource> wanted = topics.apply(this::topics).stream()
                    .map(topic -> new ConfigResource(ConfigResource.Type.TOPIC, topic))
                    .toList();
            List<Optional<Duration>> windows = await(
                            admin.get().describeConfigs(wanted).all())
                    .values()
                    .stream()
                    .map(ClusterAdmin::window)
                    .toList();
            return windows.contains(Optional.<Duration>empty())
                    ? Optional.empty()
                    : windows.stream().flatMap(Optional::stream).max(Comparator.naturalOrder());
        } catch (RuntimeException e) {
            LOG.debug("The topics' settings cannot be read, so nothing is purged", e);
            return Optional.empty();
        }
    }

    /** A record can stay until its whole segment has expired. */
    private static Optional<Duration> window(Config topic) {
        long retention =
                Long.parseLong(topic.get(TopicConfig.RETENTION_MS_CONFIG).value());
        long segment = Long.parseLong(topic.get(TopicConfig.SEGMENT_MS_CONFIG).value());
        boolean deletes =
                topic.get(TopicConfig.CLEANUP_POLICY_CONFIG).value().equals(TopicConfig.CLEANUP_POLICY_DELETE);
        if (!deletes || retention < 0 || Math.max(retention, segment) > CENTURY_MS) {
            return Optional.empty();
        }
        return Optional.of(Collections.max(
                List.of(SHORTEST, Duration.ofMillis(retention + segment).plusDays(1))));
    }

    /** Asks for the topic with the broker's defaults, without waiting. */
    public CreateTopicsResult startCreating(String topic) {
        return admin.get().createTopics(List.of(new NewTopic(topic, Optional.empty(), Optional.empty())));
    }

    /** Returns null once the topic exists, and otherwise why it could not be created. */
    public @Nullable String create(String topic) {
        try {
            await(startCreating(topic).all());
            return null;
        } catch (KafkaException e) {
            return e.getCause() instanceof TopicExistsException ? null : String.valueOf(e.getCause());
        }
    }

    private static <T> T await(Future<T> answer) {
        try {
            return answer.get();
        } catch (ExecutionException e) {
            throw new KafkaException(e.getCause());
        } catch (InterruptedException e) {
            throw new InterruptException(e);
        }
    }
}
