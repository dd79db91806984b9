package io.github.kafkadedup.kafka.internal.sending;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.record.MessageIds;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.Partitioner;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.errors.InvalidTopicException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Serializer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Does to a record all that its producer would do before it sends: interceptors, serializers, partitioner and limits. */
public final class RecordWriter implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(RecordWriter.class);
    private static final Pattern TOPIC = Pattern.compile("[A-Za-z0-9._-]{1,249}");
    // What Kafka allows for a batch and a record, and for the length in front of each part.
    private static final int OVERHEAD = 61 + 21;
    private static final int LENGTH = 5;

    private final Serializer<Object> keys;
    private final Serializer<Object> values;
    private final List<ProducerInterceptor<Object, Object>> interceptors;
    private final List<Partitioner> partitioner;
    private final long largest;

    /** The serializers are not closed, since they may be the very instances that the producer uses. */
    @SuppressWarnings({"unchecked", "rawtypes"})
    public RecordWriter(ProducerSettings settings, Serializer<?> keys, Serializer<?> values) {
        this.keys = (Serializer<Object>) keys;
        this.values = (Serializer<Object>) values;
        interceptors = (List) settings.instances(ProducerConfig.INTERCEPTOR_CLASSES_CONFIG, ProducerInterceptor.class);
        partitioner = settings.instances(ProducerConfig.PARTITIONER_CLASS_CONFIG, Partitioner.class);
        largest = settings.largestRecord();
    }

    /** Throws what the producer would throw, or would fail the send's future with. */
    Message write(ProducerRecord<Object, Object> given, Sends sends, Producer<?, ?> producer) {
        ProducerRecord<Object, Object> record = intercept(given);
        String topic = record.topic();
        if (!TOPIC.matcher(topic).matches()) {
            throw new InvalidTopicException("'" + Text.line(topic, 300) + "' is no topic name");
        }
        // A copy, so that a record which is sent twice gets two ids.
        Headers headers = new RecordHeaders(record.headers().toArray());
        identify(headers, topic, record.value(), sends);
        byte[] key = keys.serialize(topic, headers, record.key());
        byte[] value = values.serialize(topic, headers, record.value());
        List<Original.Header> kept = new ArrayList<>();
        long size = OVERHEAD + size(key) + size(value) + LENGTH;
        for (Header header : headers) {
            kept.add(new Original.Header(header.key(), header.value()));
            size += size(header.key().getBytes(UTF_8)) + size(header.value());
        }
        if (size > largest) {
            throw new RecordTooLargeException("The record takes " + size + " bytes, and the producer's max.request.size"
                    + " and buffer.memory allow " + largest);
        }
        Integer partition = record.partition() != null || partitioner.isEmpty()
                ? record.partition()
                : Integer.valueOf(partitioner
                        .get(0)
                        .partition(topic, record.key(), key, record.value(), value, cluster(producer, topic)));
        // The sender may use its arrays again once this has returned.
        Original bytes = new Original(Original.Kept.ORIGINAL, own(key, record.key()), own(value, record.value()), kept);
        return new Message(
                topic, partition, requireNonNullElseGet(record.timestamp(), System::currentTimeMillis), bytes, (int)
                        size);
    }

    private static byte @Nullable [] own(byte @Nullable [] bytes, @Nullable Object given) {
        return bytes == null || given instanceof String ? bytes : bytes.clone();
    }

    private static long size(byte @Nullable [] bytes) {
        return LENGTH + (bytes == null ? 0L : bytes.length);
    }

    /** As in the producer, an interceptor that throws is passed over. */
    private ProducerRecord<Object, Object> intercept(ProducerRecord<Object, Object> given) {
        ProducerRecord<Object, Object> record = given;
        for (ProducerInterceptor<Object, Object> interceptor : interceptors) {
            try {
                record = interceptor.onSend(record);
            } catch (RuntimeException e) {
                LOG.warn("{} failed: {}", interceptor.getClass().getName(), Failures.outline(e));
            }
        }
        return record;
    }

    /** An id of the sender's own stays. One that came with the input's headers would pass the send off as a copy of that. */
    private static void identify(Headers headers, String topic, @Nullable Object value, Sends sends) {
        String own = MessageIds.strongLabel(headers, value);
        if (own == null || sends.isInputId(own)) {
            Stream.of(headers.toArray())
                    .map(Header::key)
                    .filter(MessageIds.HEADER::equalsIgnoreCase)
                    .forEach(headers::remove);
            headers.add(MessageIds.HEADER, sends.ids().next(topic).toString().getBytes(UTF_8));
        }
    }

    /** A partitioner needs the objects, which the relay will not have. So such a producer's sends need the broker's metadata. */
    private static Cluster cluster(Producer<?, ?> producer, String topic) {
        List<PartitionInfo> partitions = producer.partitionsFor(topic);
        Set<Node> leaders = partitions.stream()
                .map(PartitionInfo::leader)
                .filter(Objects::nonNull)
                .collect(Collectors.toSet());
        return new Cluster(null, leaders, partitions, Set.of(), Set.of());
    }

    @Override
    public void close() {
        interceptors.forEach(ProducerInterceptor::close);
        partitioner.forEach(Partitioner::close);
    }
}
