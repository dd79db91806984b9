package io.github.kafkadedup.kafka.internal.sending;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Publisher.Ordered;
import io.github.kafkadedup.core.spi.Publisher.Receipt;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.Topics;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.junit.jupiter.api.Test;

class PublicationTest {
    private final String topic = "silent-" + UUID.randomUUID();
    private final Destinations destinations = new Destinations();

    /** A lone broker leads every partition, so the silence of one without a leader is made in the client. */
    private static Producer<byte[], byte[]> withSilentFirstPartition() {
        Map<String, Object> settings = Map.of("bootstrap.servers", Servers.kafka());
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer()) {
            @Override
            public Future<RecordMetadata> send(ProducerRecord<byte[], byte[]> record, Callback callback) {
                return record.partition() == 0 ? new CompletableFuture<>() : super.send(record, callback);
            }
        };
    }

    private List<Receipt> publishToBothPartitions() {
        Original bytes = new Original(Original.Kept.ORIGINAL, null, new byte[1], List.of());
        List<Ordered> messages = Stream.of(0, 1)
                .map(partition -> new Ordered(new UUID(0, partition), new Message(topic, partition, null, bytes, 100)))
                .toList();
        try (Producer<byte[], byte[]> producer = withSilentFirstPartition()) {
            Publication publication = new Publication(producer, destinations, messages, arrived -> true);
            publication.run();
            return publication.receipts();
        }
    }

    @Test
    void aPartitionThatConfirmsNothingIsWaitedForOnceAndThenHoldsUpNoOther() {
        try (Topics topics = new Topics(Servers.kafka())) {
            topics.create(topic, 2);
        }

        assertThat(publishToBothPartitions())
                .extracting(Receipt::kind)
                .containsExactly(Receipt.Kind.NOT_CONFIRMED, Receipt.Kind.ARRIVED);

        List<Receipt> next = publishToBothPartitions();
        assertThat(next).extracting(Receipt::kind).containsExactly(Receipt.Kind.REFUSED, Receipt.Kind.ARRIVED);
        assertThat(next.get(0).failure()).hasMessageContaining(topic + "-0");
    }
}
