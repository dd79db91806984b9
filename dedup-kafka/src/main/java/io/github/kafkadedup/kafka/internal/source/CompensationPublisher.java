package io.github.kafkadedup.kafka.internal.source;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.kafka.CompensationHeaders;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.jspecify.annotations.Nullable;

/** Writes cases to a compensation topic, with a producer that exists only once there has been a case. */
final class CompensationPublisher {
    private final ClusterAdmin cluster;

    private final String topic;
    private final boolean withPayload;
    private final boolean withMessage;
    private final SharedClients<Producer<byte[], byte[]>>.Share producers;
    private final Supplier<ClientSettings> client;
    private volatile boolean topicInDoubt = true;
    private volatile @Nullable String notCreated;

    CompensationPublisher(
            ClusterAdmin cluster,
            SharedClients<Producer<byte[], byte[]>>.Share producers,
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

    static Producer<byte[], byte[]> producer(Map<String, Object> shared) {
        Map<String, Object> settings = new HashMap<>(shared);
        settings.putAll(Map.of(
                ProducerConfig.MAX_BLOCK_MS_CONFIG, 3000,
                ProducerConfig.REQUEST_TIMEOUT_MS_CONFIG, 5000,
                ProducerConfig.DELIVERY_TIMEOUT_MS_CONFIG, 8000,
                ProducerConfig.LINGER_MS_CONFIG, 0,
                ProducerConfig.MAX_REQUEST_SIZE_CONFIG, 16 << 20,
                // One record to a batch, so that the broker's "too large" is about that record.
                ProducerConfig.BATCH_SIZE_CONFIG, 0,
                // Copies do no harm here, and a producer that is refused its id asks again without pause.
                ProducerConfig.ENABLE_IDEMPOTENCE_CONFIG, false));
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    synchronized Future<?> publish(Case published, Original original) {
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
        Producer<byte[], byte[]> sender = producers.get(settings);
        String kept = original.kept().name().toLowerCase(Locale.ROOT).replace('_', '-');
        CompletableFuture<@Nullable Void> sent = withPayload
                ? send(sender, record(published, original.kept().hasBytes() ? original : Original.NONE, kept))
                : send(sender, record(published, Original.NONE, "withheld"));
        CompletableFuture<@Nullable Void> done = sent.exceptionallyCompose(
                        failure -> failure instanceof RecordTooLargeException
                                ? send(sender, record(published, Original.NONE, "too-large"))
                                : CompletableFuture.failedFuture(failure))
                .exceptionally(this::explain);
        // Without metadata each send blocks before it fails, so the rest of the round is not even tried.
        if (done.isCompletedExceptionally()) {
            // It would go on asking for the topic, and log each answer. Scopes publish in turn, so it is unused.
            producers.discard(settings);
            done.join();
        }
        return done;
    }

    private @Nullable Void explain(Throwable failure) {
        topicInDoubt = true;
        String hint = ", nor create it (" + notCreated + "). If it is missing, run: kafka-topics.sh --create --topic ";
        throw new KafkaException("Cannot write to " + topic + (notCreated == null ? "" : hint + topic), failure);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback has the answer.
    private static CompletableFuture<@Nullable Void> send(
            Producer<byte[], byte[]> producer, ProducerRecord<byte[], byte[]> record) {
        CompletableFuture<@Nullable Void> sent = new CompletableFuture<>();
        producer.send(record, (metadata, failure) -> {
            if (failure == null) {
                sent.complete(null);
            } else {
                sent.completeExceptionally(failure);
            }
        });
        return sent;
    }

    private ProducerRecord<byte[], byte[]> record(Case published, Original original, String payload) {
        ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(topic, original.key(), original.value());
        for (Original.Header header : original.headers()) {
            if (!header.name().startsWith("dedup-")) {
                record.headers().add(header.name(), header.value());
            }
        }
        BiConsumer<String, Object> add =
                (name, value) -> record.headers().add(name, value.toString().getBytes(UTF_8));
        add.accept(CompensationHeaders.CASE, published.id());
        add.accept(CompensationHeaders.SCOPE, published.scope());
        add.accept(CompensationHeaders.POSITION, published.position());
        add.accept(CompensationHeaders.REASON, published.reason());
        add.accept(CompensationHeaders.KEY, published.key().hash());
        add.accept(CompensationHeaders.ATTEMPT, published.attempt());
        add.accept(CompensationHeaders.ERROR, withMessage ? published.error() : published.errorType());
        add.accept(CompensationHeaders.PAYLOAD, payload);
        if (published.step() != null) {
            add.accept(CompensationHeaders.STEP, published.step());
        }
        return record;
    }
}
