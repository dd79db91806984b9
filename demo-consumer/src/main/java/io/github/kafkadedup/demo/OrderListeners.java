package io.github.kafkadedup.demo;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Deduplicated;
import java.net.ConnectException;
import java.util.Optional;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;

@Component
class OrderListeners {
    private final Books books;
    private final Gateway gateway;

    OrderListeners(Books books, Gateway gateway) {
        this.books = books;
        this.gateway = gateway;
    }

    @KafkaListener(id = "points", topics = "orders")
    @Deduplicated(scope = "points", effects = TRANSACTIONAL, ignore = "sentAt")
    void award(Order order) {
        books.addPoints(order);
    }

    @KafkaListener(id = "charge", topics = "orders")
    @Deduplicated(
            scope = "charge",
            effects = EXTERNAL,
            businessKey = {"shop", "orderId"},
            ignore = "sentAt",
            retryOn = {ConnectException.class, Gateway.Refused.class},
            reconciler = "askGateway")
    void charge(Order order) {
        books.addReceipt(order, gateway.charge(order));
    }

    Verdict askGateway(Order order) {
        Optional<String> receipt = gateway.find(order);
        if (receipt.isEmpty()) {
            return Verdict.didNotHappen();
        }
        books.addReceipt(order, receipt.get());
        return Verdict.happened();
    }
}
