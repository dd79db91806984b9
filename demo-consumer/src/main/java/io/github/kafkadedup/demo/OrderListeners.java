package io.github.kafkadedup.demo;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Deduplicated;
import java.net.ConnectException;
import org.springframework.context.annotation.Profile;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;

@Component
@Profile("!unguarded")
@SuppressWarnings("FutureReturnValueIgnored") // A send that is stored has nothing to wait for.
class OrderListeners {
    private final Books books;
    private final Gateway gateway;
    private final Mailer mailer;
    private final KafkaTemplate<String, Object> kafka;

    OrderListeners(Books books, Gateway gateway, Mailer mailer, KafkaTemplate<String, Object> kafka) {
        this.books = books;
        this.gateway = gateway;
        this.mailer = mailer;
        this.kafka = kafka;
    }

    @KafkaListener(id = "fulfil", topics = "orders")
    @Deduplicated(
            scope = "fulfil",
            effects = STEPS,
            businessKey = {"shop", "orderId"},
            ignore = "sentAt")
    void fulfil(Order order) {
        Receipt receipt = Step.named("charge")
                .retryOn(ConnectException.class, Gateway.Refused.class)
                .reconcile(key -> gateway.find(key).map(Verdict::happened).orElse(Verdict.didNotHappen()))
                .call(Receipt.class, key -> gateway.charge(order, key));
        if (receipt.declined()) {
            books.addDecline(order);
            return;
        }
        Step.named("mail").repeatable().run(key -> mailer.confirm(order, key));
        books.addReceipt(order, receipt);
        kafka.send("order-paid", order.customer(), order);
    }

    @KafkaListener(id = "points", topics = "order-paid")
    @Deduplicated(scope = "points", effects = TRANSACTIONAL)
    void award(Order order) {
        books.addPoints(order);
    }
}
