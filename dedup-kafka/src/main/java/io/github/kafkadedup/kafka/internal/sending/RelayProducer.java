package io.github.kafkadedup.kafka.internal.sending;

import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.kafka.internal.source.RemadeOnChange;
import java.time.Duration;
import java.util.List;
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
    private final RemadeOnChange<ProducerSettings, Producer<byte[], byte[]>> producer;
    private final Destinations destinations = new Destinations();
    private volatile boolean closed;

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
    public synchronized List<Receipt> publish(List<Ordered> messages) {
        Publication publication = new Publication(producer.get(), destinations, messages);
        if (!publication.run()) {
            producer.close();
        }
        return publication.receipts();
    }

    @Override
    public void close() {
        closed = true;
        producer.close();
    }
}
