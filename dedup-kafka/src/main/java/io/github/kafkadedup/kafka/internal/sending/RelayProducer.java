package io.github.kafkadedup.kafka.internal.sending;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.kafka.internal.source.RemadeOnChange;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.ApiException;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.ClusterAuthorizationException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.Ordered;
import org.springframework.util.Assert;

/** Sends stored bytes with the settings of one of the application's producers. Its own exists from the first send on. */
public final class RelayProducer implements Publisher {
    private static final Logger LOG = LoggerFactory.getLogger(RelayProducer.class);
    // Enough to connect, and for a broker that creates topics by itself to do so.
    private static final long FOR_METADATA = Duration.ofSeconds(3).toNanos();
    private static final long REFUSAL_STANDS = Duration.ofSeconds(5).toNanos();

    private final String name;
    private final Supplier<ProducerSettings> settings;
    private final RemadeOnChange<ProducerSettings, Producer<byte[], byte[]>> producer;
    private final Map<String, Refused> refusedTopics = new HashMap<>();
    private final Object oneAtATime = new Object();
    private volatile boolean closed;

    private record Refused(Receipt receipt, long at) {}

    public RelayProducer(String name, Supplier<ProducerSettings> settings) {
        this.name = name;
        this.settings = settings;
        producer = new RemadeOnChange<>(settings, this::open, old -> old.close(Duration.ZERO));
    }

    private Producer<byte[], byte[]> open(ProducerSettings own) {
        Assert.state(!closed, "The outbox is closed");
        return new KafkaProducer<>(own.forRelay(), new ByteArraySerializer(), new ByteArraySerializer());
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public String cluster() {
        return settings.get().cluster();
    }

    @Override
    public List<Receipt> publish(List<Ordered> messages) {
        synchronized (oneAtATime) {
            Round round = new Round(producer.get(), messages.size());
            try {
                round.send(messages);
            } catch (RuntimeException e) {
                round.abort(e);
            }
            if (round.aborted != null) {
                producer.close();
            }
            return round.receipts();
        }
    }

    private static Receipt failed(Throwable failure) {
        boolean aboutTheRecord = failure instanceof ApiException
                && !(failure instanceof RetriableException
                        || failure instanceof AuthenticationException
                        || failure instanceof ClusterAuthorizationException);
        return new Receipt(aboutTheRecord ? Receipt.Kind.REFUSED : Receipt.Kind.NOT_CONFIRMED, failure);
    }

    @Override
    public void close() {
        closed = true;
        producer.close();
    }

    private final class Round {
        private final Producer<byte[], byte[]> sender;
        private final Thread thread = Thread.currentThread();
        private final AtomicReferenceArray<@Nullable Receipt> receipts;
        private final Map<String, Optional<Receipt>> topics = new HashMap<>();
        private final Set<UUID> stopped = new HashSet<>();
        private volatile @Nullable Throwable aborted;

        Round(Producer<byte[], byte[]> sender, int size) {
            this.sender = sender;
            receipts = new AtomicReferenceArray<>(size);
        }

        @SuppressWarnings("FutureReturnValueIgnored") // The callback has the answer.
        void send(List<Ordered> messages) {
            for (int i = 0; i < messages.size() && aborted == null; i++) {
                int index = i;
                Message message = messages.get(i).message();
                if (stopped.contains(messages.get(i).order())) {
                    continue;
                }
                topics.computeIfAbsent(message.topic(), this::obstacle)
                        .ifPresentOrElse(
                                receipt -> receipts.set(index, receipt),
                                () -> sender.send(
                                        record(message), (metadata, failure) -> answered(index, message, failure)));
                Receipt atOnce = receipts.get(i);
                if (atOnce != null && atOnce.kind() != Receipt.Kind.ARRIVED) {
                    stopped.add(messages.get(i).order());
                }
            }
            sender.flush();
        }

        /**
         * When the broker rejects one batch, the producer goes on with the partition's next, which may hold a later send of
         * the same key. So the producer is closed here, on its own thread, before it can. It has one request in flight.
         */
        private void answered(int index, Message message, @Nullable Exception failure) {
            if (failure == null) {
                receipts.set(index, Receipt.ARRIVED);
            } else if (Thread.currentThread().equals(thread)) {
                receipts.set(index, failedAtOnce(message, failure));
            } else if (aborted == null || failure instanceof ApiException) {
                receipts.set(index, failure instanceof ApiException ? failed(failure) : null);
                abort(failure);
            }
        }

        private Receipt failedAtOnce(Message message, Exception failure) {
            Integer partition = message.partition();
            if (failure instanceof TimeoutException
                    && partition != null
                    && partition >= sender.partitionsFor(message.topic()).size()) {
                return new Receipt(
                        Receipt.Kind.REFUSED, new KafkaException(message.topic() + " has no partition " + partition));
            }
            // After a fatal error, such as a refused producer id, every send fails until the producer is made anew.
            Receipt receipt = failed(failure);
            if (receipt.kind() != Receipt.Kind.REFUSED) {
                abort(failure);
            }
            return receipt;
        }

        void abort(Throwable why) {
            if (aborted == null) {
                aborted = why;
                sender.close(Duration.ZERO);
            }
        }

        /** Returns why nothing can be sent to the topic, if that is so. */
        private Optional<Receipt> obstacle(String topic) {
            Refused before = refusedTopics.get(topic);
            if (before != null && System.nanoTime() - before.at() < REFUSAL_STANDS) {
                return Optional.of(before.receipt());
            }
            Receipt receipt = askFor(topic, before != null);
            if (receipt == null) {
                refusedTopics.remove(topic);
            } else if (receipt.kind() == Receipt.Kind.REFUSED
                    && refusedTopics.put(topic, new Refused(receipt, System.nanoTime())) == null) {
                LOG.warn(
                        "The broker refuses sends to {}, so they stay in the outbox: {}",
                        topic,
                        Failures.outline(requireNonNull(receipt.failure())));
            }
            return Optional.ofNullable(receipt);
        }

        private @Nullable Receipt askFor(String topic, boolean wasRefused) {
            for (long end = System.nanoTime() + FOR_METADATA; ; ) {
                try {
                    sender.partitionsFor(topic);
                    return null;
                } catch (TimeoutException e) {
                    boolean missing = e.getCause() instanceof UnknownTopicOrPartitionException;
                    if ((missing && wasRefused) || System.nanoTime() - end > 0) {
                        return missing
                                ? new Receipt(
                                        Receipt.Kind.REFUSED,
                                        new UnknownTopicOrPartitionException("There is no topic " + topic))
                                : failed(e);
                    }
                } catch (ApiException e) {
                    return failed(e);
                }
            }
        }

        /** What a refusal has only cut off may be sent again at once. After any other failure the relay has to wait. */
        List<Receipt> receipts() {
            Throwable why = aborted;
            List<@Nullable Receipt> known = IntStream.range(0, receipts.length())
                    .mapToObj(receipts::get)
                    .toList();
            boolean refused = known.stream().anyMatch(each -> each != null && each.kind() == Receipt.Kind.REFUSED);
            Receipt rest = why == null || refused ? Receipt.LEFT_OUT : new Receipt(Receipt.Kind.NOT_CONFIRMED, why);
            return known.stream().map(each -> requireNonNullElse(each, rest)).toList();
        }
    }

    private static ProducerRecord<byte[], byte[]> record(Message message) {
        Original bytes = message.bytes();
        ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(
                message.topic(), message.partition(), message.timestamp(), bytes.key(), bytes.value());
        bytes.headers().forEach(header -> record.headers().add(header.name(), header.value()));
        return record;
    }
}
