package io.github.kafkadedup.kafka.internal.source;

import java.time.Duration;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.Producer;

/** The admin clients and producers of one application's scopes: one of each for a cluster. */
public final class KafkaClients implements AutoCloseable {
    final SharedClients<Admin> admins = new SharedClients<>(ClusterAdmin::admin, old -> old.close(Duration.ZERO));
    final SharedClients<Producer<byte[], byte[]>> producers =
            new SharedClients<>(CompensationPublisher::producer, old -> old.close(Duration.ZERO));

    @Override
    public void close() {
        producers.close();
        admins.close();
    }
}
