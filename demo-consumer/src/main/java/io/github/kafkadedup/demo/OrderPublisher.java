package io.github.kafkadedup.demo;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;
import tools.jackson.databind.json.JsonMapper;

/** Sends placed orders to Kafka, at least once. A send inside the request could not be rolled back with it. */
@Component
class OrderPublisher {
    private final Books books;
    private final KafkaTemplate<String, String> kafka;

    OrderPublisher(Books books, KafkaTemplate<String, String> kafka) {
        this.books = books;
        this.kafka = kafka;
    }

    @Scheduled(fixedDelay = 500)
    void publish() {
        for (Order order : books.unsentOrders()) {
            var record = new ProducerRecord<>(
                    "orders", order.customer(), JsonMapper.shared().writeValueAsString(order));
            record.headers().add("messageId", order.reference().getBytes(UTF_8));
            kafka.send(record).join();
            books.markSent(order);
        }
    }
}
