package io.github.kafkadedup.kafka.internal.sending;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Publisher.Receipt;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ApiException;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.ClusterAuthorizationException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.utils.Utils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Remembers the topics and partitions that take no sends, so that trying them does not hold up the others each time. */
final class Destinations {
    private static final Logger LOG = LoggerFactory.getLogger(Destinations.class);
    // Enough to connect, and for a broker that creates topics by itself to do so.
    private static final Duration FOR_METADATA = Duration.ofSeconds(3);
    private static final Duration REFUSAL_STANDS = Duration.ofSeconds(5);
    private static final Duration SILENCE_STANDS = Duration.ofSeconds(30);

    private final Map<String, Topic> refusedTopics = new ConcurrentHashMap<>();
    private final Map<TopicPartition, Moment> silentSince = new ConcurrentHashMap<>();

    /**
     * What the broker has said of a topic.
     *
     * @param obstacle why nothing can be sent to it, or null
     */
    record Topic(int partitions, @Nullable Receipt obstacle, Moment at) {
        Topic(Receipt obstacle) {
            this(0, obstacle, Moment.now());
        }
    }

    static Receipt receiptFor(Throwable failure) {
        boolean aboutTheRecord = failure instanceof ApiException
                && !(failure instanceof RetriableException
                        || failure instanceof AuthenticationException
                        || failure instanceof ClusterAuthorizationException);
        return new Receipt(aboutTheRecord ? Receipt.Kind.REFUSED : Receipt.Kind.NOT_CONFIRMED, failure);
    }

    static Receipt refusal(String why) {
        return new Receipt(Receipt.Kind.REFUSED, new KafkaException(why));
    }

    Topic lookUp(String name, Producer<?, ?> producer) {
        Topic before = refusedTopics.get(name);
        if (before != null && !before.at().isOlderThan(REFUSAL_STANDS)) {
            return before;
        }
        Topic topic = ask(name, producer, before != null);
        Receipt obstacle = topic.obstacle();
        if (obstacle == null) {
            refusedTopics.remove(name);
        } else if (obstacle.kind() != Receipt.Kind.REFUSED) {
            // The whole cluster is away, which is no partition's fault.
            silentSince.clear();
        } else if (refusedTopics.put(name, topic) == null) {
            LOG.warn(
                    "The broker refuses sends to {}, so they stay in the database: {}",
                    name,
                    Failures.describe(requireNonNull(obstacle.failure())));
        }
        return topic;
    }

    private static Topic ask(String name, Producer<?, ?> producer, boolean wasRefused) {
        for (Moment end = Moment.in(FOR_METADATA); ; ) {
            try {
                return new Topic(producer.partitionsFor(name).size(), null, Moment.now());
            } catch (TimeoutException e) {
                boolean missing = e.getCause() instanceof UnknownTopicOrPartitionException;
                if ((missing && wasRefused) || end.hasCome()) {
                    return new Topic(missing ? refusal("There is no topic " + name) : receiptFor(e));
                }
            } catch (ApiException e) {
                return new Topic(receiptFor(e));
            }
        }
    }

    /** Returns why the message cannot be sent now, or null. */
    @Nullable
    Receipt obstacle(Message message, Topic topic) {
        if (topic.obstacle() != null || silentSince.isEmpty()) {
            return topic.obstacle();
        }
        silentSince.values().removeIf(since -> since.isOlderThan(SILENCE_STANDS));
        TopicPartition partition = partition(message, topic);
        return silentSince.containsKey(partition)
                ? refusal("The brokers answer, but do not confirm sends to "
                        + (partition.partition() < 0 ? message.topic() : partition)
                        + ". It may have no leader, or too few replicas in sync")
                : null;
    }

    void noteSilence(Message message, Topic topic) {
        silentSince.put(partition(message, topic), Moment.now());
    }

    /** As the producer picks it. For a message without a key that is left open. */
    private static TopicPartition partition(Message message, Topic topic) {
        byte[] key = message.bytes().key();
        return new TopicPartition(
                message.topic(),
                requireNonNullElseGet(
                        message.partition(),
                        () -> key == null ? -1 : Utils.toPositive(Utils.murmur2(key)) % topic.partitions()));
    }
}
