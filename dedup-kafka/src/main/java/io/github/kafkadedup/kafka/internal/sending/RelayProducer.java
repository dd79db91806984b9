package io.github.kafkadedup.kafka.internal.sending;

import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.kafka.internal.cluster.RemadeOnChange;
import java.time.Duration;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.function.Supplier;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.springframework.core.Ordered;
import org.springframework.util.Assert;

/** Sends stored bytes with the settings of one of the application's producers. Its own exists from the first send on. */
public final class RelayProducer implements Publisher {
    private final String name;
    private final Supplier<ProducerSettings> settings;
    // A publication may have to close its producer, and one that waits for a silent topic must not keep another
    // waiting.
    private final Deque<RemadeOnChange<ProducerSettings, Producer<byte[], byte[]>>> idle =
            new ConcurrentLinkedDeque<>();
    private final Set<RemadeOnChange<?, ?>> all = ConcurrentHashMap.newKeySet();
    private final Destinations destinations = new Destinations();
    private volatile boolean closed;

    public RelayProducer(String name, Supplier<ProducerSettings> settings) {
        this.name = name;
        this.settings = settings;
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
    public List<Receipt> publish(List<Ordered> messages, Progress progress) {
        var producer = requireNonNullElseGet(
                idle.poll(), () -> new RemadeOnChange<>(settings, this::open, old -> old.close(Duration.ZERO)));
        all.add(producer);
        try {
            Publication publication = new Publication(producer.get(), destinations, messages, progress);
            if (!publication.run()) {
                producer.close();
            }
            return publication.receipts();
        } finally {
            idle.push(producer);
        }
    }

    @Override
    public void close() {
        closed = true;
        all.forEach(RemadeOnChange::close);
    }
}
