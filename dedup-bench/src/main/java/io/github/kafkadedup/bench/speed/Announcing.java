package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Order;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import tools.jackson.databind.json.JsonMapper;

/** A listener that also sends each order on, as JSON. */
@SuppressWarnings("NullAway.Init") // Spring fills the field.
abstract class Announcing extends Ledger {
    static volatile String topic = "";

    /** Gets each order's id as its transaction is about to commit, or is null. */
    static volatile @Nullable LongConsumer atCommit;

    @Autowired
    KafkaTemplate<String, String> kafka;

    @SuppressWarnings("FutureReturnValueIgnored") // The topic is counted afterwards.
    void bookAndSend(Order order) {
        book(order);
        kafka.send(topic, order.customer(), JsonMapper.shared().writeValueAsString(order));
        LongConsumer watcher = atCommit;
        if (watcher != null) {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCompletion() {
                    watcher.accept(order.id());
                }
            });
        }
    }
}
