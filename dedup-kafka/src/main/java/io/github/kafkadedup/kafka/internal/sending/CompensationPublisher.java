package io.github.kafkadedup.kafka.internal.sending;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.kafka.CompensationHeaders;
import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.cluster.ClusterAdmin;
import io.github.kafkadedup.kafka.internal.cluster.SharedClients;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.jspecify.annotations.Nullable;

/** Writes cases to a compensation topic, through the same kind of producer as the outbox's. */
public final class CompensationPublisher {
    private final ClusterAdmin cluster;

    private final String topic;
    private final boolean withPayload;
    private final boolean withMessage;
    private final SharedClients<Publisher>.Share producers;
    private final Supplier<ClientSettings> client;
    private boolean topicInDoubt = true;
    private @Nullable String notCreated;

    public CompensationPublisher(
            ClusterAdmin cluster,
            SharedClients<Publisher>.Share producers,
            Supplier<ClientSettings> client,
            String topic,
            DedupSettings.PerScope settings) {
        this.cluster = cluster;
        this.topic = topic;
        this.withPayload = settings.isPublishPayload();
        this.withMessage = settings.isPublishErrorMessage();
        this.producers = producers;
        this.client = client;
    }

    public static Publisher producer(Map<String, Object> shared) {
        Map<String, Object> settings = new HashMap<>(shared);
        settings.putAll(Map.of(
                ProducerConfig.MAX_REQUEST_SIZE_CONFIG,
                16 << 20,
                // One record to a batch, so that the broker's "too large" is about that record.
                ProducerConfig.BATCH_SIZE_CONFIG,
                0,
                // Copies do no harm here, and a producer that is refused its id asks again without pause.
                ProducerConfig.ENABLE_IDEMPOTENCE_CONFIG,
                false));
        return new RelayProducer("cases", () -> new ProducerSettings(settings));
    }

    /** As {@link RecordSource#publish}. */
    public synchronized List<@Nullable Throwable> publish(List<RecordSource.Notice> cases) {
        try {
            return send(cases, producerIfAllowed());
        } catch (RuntimeException e) {
            return Collections.nCopies(cases.size(), e);
        }
    }

    private Publisher producerIfAllowed() {
        Map<String, Object> settings = client.get().shared();
        if (topicInDoubt) {
            notCreated = cluster.create(topic);
            if (cluster.refusesWrites(topic)) {
                producers.discard(settings);
                throw new KafkaException("Cannot write to " + topic
                        + ": the listener's principal lacks the permission. Grant it Write on that topic"
                        + (notCreated == null ? "" : ", and create the topic if it is missing"));
            }
            topicInDoubt = false;
        }
        return producers.get(settings);
    }

    /** A case that is too large goes again without its record, and so do those that its refusal has cut off. */
    private List<@Nullable Throwable> send(List<RecordSource.Notice> cases, Publisher producer) {
        List<@Nullable Throwable> failures = new ArrayList<>(Collections.nCopies(cases.size(), null));
        Set<Integer> tooLarge = new HashSet<>();
        for (List<Integer> left = IntStream.range(0, cases.size()).boxed().toList(); !left.isEmpty(); ) {
            List<Publisher.Receipt> receipts = producer.publish(
                    left.stream()
                            .map(i ->
                                    new Publisher.Ordered(new UUID(0, i), message(cases.get(i), tooLarge.contains(i))))
                            .toList(),
                    hasArrived -> true);
            List<Integer> again = new ArrayList<>();
            for (int i = 0; i < left.size(); i++) {
                Throwable failure = receipts.get(i).failure();
                if (receipts.get(i).equals(Publisher.Receipt.LEFT_OUT)
                        || (failure instanceof RecordTooLargeException && tooLarge.add(left.get(i)))) {
                    again.add(left.get(i));
                } else if (failure != null) {
                    failures.set(left.get(i), explain(failure));
                }
            }
            left = again;
        }
        return failures;
    }

    private Throwable explain(Throwable failure) {
        topicInDoubt = true;
        String hint = ", nor create it (" + notCreated + "). If it is missing, run: kafka-topics.sh --create --topic ";
        return new KafkaException("Cannot write to " + topic + (notCreated == null ? "" : hint + topic), failure);
    }

    private Message message(RecordSource.Notice notice, boolean tooLarge) {
        Case published = notice.parked();
        Original.Kept kept = notice.original().kept();
        String payload = !withPayload
                ? "withheld"
                : tooLarge ? "too-large" : kept.name().toLowerCase(Locale.ROOT).replace('_', '-');
        Original original = withPayload && !tooLarge && kept.hasBytes() ? notice.original() : Original.NONE;
        List<Original.Header> headers = new ArrayList<>(original.headers());
        headers.removeIf(header -> header.name().startsWith("dedup-"));
        BiConsumer<String, Object> add = (name, value) ->
                headers.add(new Original.Header(name, value.toString().getBytes(UTF_8)));
        add.accept(CompensationHeaders.CASE, published.id());
        add.accept(CompensationHeaders.SCOPE, published.scope());
        add.accept(CompensationHeaders.POSITION, published.position());
        add.accept(CompensationHeaders.REASON, published.reason());
        add.accept(CompensationHeaders.KEY, published.key().hash());
        add.accept(CompensationHeaders.ATTEMPT, published.attempt());
        add.accept(CompensationHeaders.ERROR, withMessage ? published.error() : published.errorType());
        add.accept(CompensationHeaders.PAYLOAD, payload);
        Optional.ofNullable(published.step()).ifPresent(step -> add.accept(CompensationHeaders.STEP, step));
        Optional.ofNullable(published.tenant()).ifPresent(tenant -> add.accept(CompensationHeaders.TENANT, tenant));
        Optional.ofNullable(notice.database())
                .ifPresent(database -> add.accept(CompensationHeaders.DATABASE, database));
        return new Message(topic, null, null, new Original(kept, original.key(), original.value(), headers), 0);
    }
}
