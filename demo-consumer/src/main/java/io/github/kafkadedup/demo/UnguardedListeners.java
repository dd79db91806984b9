package io.github.kafkadedup.demo;

import java.util.UUID;
import org.springframework.context.annotation.Profile;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;

/** The same work without the library, for the demo to compare. With no inbox there is no stable key to hand on. */
@Component
@Profile("unguarded")
@SuppressWarnings("FutureReturnValueIgnored")
class UnguardedListeners {
    private final Books books;
    private final Gateway gateway;
    private final Mailer mailer;
    private final KafkaTemplate<String, Object> kafka;

    UnguardedListeners(Books books, Gateway gateway, Mailer mailer, KafkaTemplate<String, Object> kafka) {
        this.books = books;
        this.gateway = gateway;
        this.mailer = mailer;
        this.kafka = kafka;
    }

    @KafkaListener(id = "fulfil", topics = "orders")
    void fulfil(Order order) {
        Receipt receipt = gateway.charge(order, UUID.randomUUID().toString());
        if (receipt.declined()) {
            books.addDecline(order);
            return;
        }
        mailer.confirm(order, UUID.randomUUID().toString());
        books.addReceipt(order, receipt);
        kafka.send("order-paid", order.customer(), order);
    }

    @KafkaListener(id = "points", topics = "order-paid")
    void award(Order order) {
        books.addPoints(order);
    }
}
