package io.github.kafkadedup.kafka.internal.sending;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.Publisher.Ordered;
import io.github.kafkadedup.core.spi.Publisher.Receipt;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.ApiException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TimeoutException;
import org.jspecify.annotations.Nullable;

/** Sends some messages at once, so that none arrives unless those in front of it with its order have. */
final class Publication {
    // Longer than it takes to elect a new leader.
    private static final long LONGEST_SILENCE_SECONDS = 12;
    private static final long BETWEEN_REPORTS_MILLIS = 250;

    private final Producer<byte[], byte[]> producer;
    private final Destinations destinations;
    private final List<Ordered> messages;
    private final Publisher.Progress progress;
    private final Thread thread = Thread.currentThread();
    private final AtomicReferenceArray<@Nullable Receipt> receipts;
    private final Map<String, Destinations.Topic> topics = new HashMap<>();
    private final List<Integer> underWay = new ArrayList<>();
    private final Semaphore answers = new Semaphore(0);
    private volatile @Nullable Throwable aborted;

    Publication(
            Producer<byte[], byte[]> producer,
            Destinations destinations,
            List<Ordered> messages,
            Publisher.Progress progress) {
        this.producer = producer;
        this.progress = progress;
        this.destinations = destinations;
        this.messages = messages;
        receipts = new AtomicReferenceArray<>(messages.size());
    }

    /** Returns false if it has had to close the producer. */
    boolean run() {
        try {
            send();
            awaitAnswers();
        } catch (InterruptedException e) {
            abort(new InterruptException(e));
        } catch (RuntimeException e) {
            abort(e);
        }
        return aborted == null;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback has the answer.
    private void send() {
        Set<UUID> stopped = new HashSet<>();
        for (int i = 0; i < messages.size() && aborted == null; i++) {
            int index = i;
            Message message = messages.get(i).message();
            if (stopped.contains(messages.get(i).order())) {
                continue;
            }
            Receipt obstacle = destinations.obstacle(message, topic(message));
            if (!goesOn()) {
                return;
            }
            if (obstacle == null) {
                underWay.add(i);
                producer.send(record(message), (metadata, failure) -> answered(index, failure));
            } else {
                receipts.set(i, obstacle);
            }
            Receipt atOnce = receipts.get(i);
            if (atOnce != null && atOnce.kind() != Receipt.Kind.ARRIVED) {
                stopped.add(messages.get(i).order());
            }
        }
    }

    private boolean goesOn() {
        if (!progress.goesOn(index -> Receipt.ARRIVED.equals(receipts.get(index)))) {
            abort(new TimeoutException("Another instance may have taken these sends over"));
        }
        return aborted == null;
    }

    private Destinations.Topic topic(Message message) {
        return topics.computeIfAbsent(message.topic(), name -> destinations.lookUp(name, producer));
    }

    /** The producer would try a partition without a leader for minutes, and all other sends would wait for that. */
    private void awaitAnswers() throws InterruptedException {
        Moment lastAnswer = Moment.now();
        for (int left = underWay.size(); left > 0 && goesOn(); ) {
            if (answers.tryAcquire(BETWEEN_REPORTS_MILLIS, TimeUnit.MILLISECONDS)) {
                left -= 1 + answers.drainPermits();
                lastAnswer = Moment.now();
            } else if (lastAnswer.isOlderThan(Duration.ofSeconds(LONGEST_SILENCE_SECONDS))) {
                underWay.stream()
                        .filter(index -> receipts.get(index) == null)
                        .map(index -> messages.get(index).message())
                        .forEach(message -> destinations.noteSilence(message, topic(message)));
                abort(new TimeoutException(
                        "The broker has not confirmed a send for " + LONGEST_SILENCE_SECONDS + " s"));
            }
        }
    }

    /**
     * When the broker rejects one batch, the producer goes on with the partition's next, which may hold a later send of
     * the same key. So the producer is closed here, on its own thread, before it can. It has one request in flight.
     */
    private void answered(int index, @Nullable Exception failure) {
        if (failure == null) {
            receipts.set(index, Receipt.ARRIVED);
        } else if (Thread.currentThread().equals(thread)) {
            receipts.set(index, failedAtOnce(messages.get(index).message(), failure));
        } else {
            receipts.set(index, failure instanceof ApiException ? Destinations.receiptFor(failure) : null);
            abort(failure);
        }
        answers.release();
    }

    private Receipt failedAtOnce(Message message, Exception failure) {
        Integer partition = message.partition();
        if (failure instanceof TimeoutException
                && partition != null
                && partition >= topic(message).partitions()) {
            return Destinations.refusal(message.topic() + " has no partition " + partition);
        }
        // After a fatal error, such as a refused producer id, every send fails until the producer is made anew.
        Receipt receipt = Destinations.receiptFor(failure);
        if (receipt.kind() != Receipt.Kind.REFUSED) {
            abort(failure);
        }
        return receipt;
    }

    private void abort(Throwable why) {
        if (aborted == null) {
            aborted = why;
            producer.close(Duration.ZERO);
        }
    }

    /** What a refusal has only cut off may be sent again at once. After any other failure the relay has to wait. */
    List<Receipt> receipts() {
        Throwable why = aborted;
        boolean cutOff = underWay.stream()
                .map(receipts::get)
                .anyMatch(each -> each != null && each.kind() == Receipt.Kind.REFUSED);
        Receipt rest = why == null || cutOff ? Receipt.LEFT_OUT : new Receipt(Receipt.Kind.NOT_CONFIRMED, why);
        return IntStream.range(0, receipts.length())
                .mapToObj(index -> requireNonNullElse(receipts.get(index), rest))
                .toList();
    }

    private static ProducerRecord<byte[], byte[]> record(Message message) {
        Original bytes = message.bytes();
        ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(
                message.topic(), message.partition(), message.timestamp(), bytes.key(), bytes.value());
        bytes.headers().forEach(header -> record.headers().add(header.name(), header.value()));
        return record;
    }
}
