package io.github.kafkadedup.demo;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.kafka.DeduplicatedConsumer;
import io.github.kafkadedup.kafka.OutboxProducer;
import io.github.kafkadedup.kafka.ParkingRecoverer;
import io.github.kafkadedup.web.SubmitLock;
import java.net.ConnectException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.util.backoff.FixedBackOff;
import org.springframework.web.bind.annotation.PostMapping;

/** The manual's samples that the service itself has no use for. They are here to be compiled. */
abstract class Samples {
    volatile boolean running;
    Books books;
    Mailer mailer;
    Gateway gateway;

    void plainConsumer(Map<String, Object> settings, DataSource dataSource) {
        try (var kafka = new KafkaConsumer<String, String>(settings);
                var orders = DeduplicatedConsumer.around(kafka, settings)
                        .scope("points", TRANSACTIONAL)
                        .businessKey("shop", "orderId")
                        .build(dataSource, (record, connection) -> {
                            try (var insert = connection.prepareStatement("INSERT INTO points VALUES (?)")) {
                                insert.setString(1, record.value());
                                insert.execute();
                            }
                        })) {
            kafka.subscribe(List.of("orders"));
            while (running) {
                orders.poll(Duration.ofSeconds(1));
            }
        }
    }

    @KafkaListener(id = "notify", topics = "order-paid")
    @Deduplicated(scope = "notify", effects = STEPS, parallelism = 100)
    void notifyCustomer(Order order) {
        Step.named("mail").repeatable().run(key -> mailer.confirm(order, key));
    }

    void parallelConsumer(
            Map<String, Object> settings, DataSource dataSource, DeduplicatedConsumer.Handler<String, String> handler) {
        try (var kafka = new KafkaConsumer<String, String>(settings);
                var orders = DeduplicatedConsumer.around(kafka, settings)
                        .scope("notify", EXTERNAL)
                        .parallelism(100)
                        .build(dataSource, handler)) {
            kafka.subscribe(List.of("orders"), orders.rebalanceListener());
            while (running) {
                orders.poll(Duration.ofSeconds(1));
            }
        }
    }

    Producer<String, String> plainProducer(Map<String, Object> settings, Deduplicator deduplicator) {
        Producer<String, String> events =
                OutboxProducer.around(new KafkaProducer<>(settings), settings, "events", deduplicator);
        return events;
    }

    @KafkaListener(id = "charge", topics = "orders")
    @Deduplicated(scope = "charge", effects = EXTERNAL, retryOn = ConnectException.class, reconciler = "askGateway")
    void charge(Order order) {
        books.addReceipt(order, gateway.charge(order, Delivery.current().key()));
    }

    Verdict askGateway(Order order) {
        Optional<Receipt> receipt = gateway.find(Delivery.current().key());
        if (receipt.isEmpty()) {
            return Verdict.didNotHappen();
        }
        books.addReceipt(order, receipt.get());
        return Verdict.happened();
    }

    @Bean
    CommonErrorHandler errorHandler(ParkingRecoverer recoverer) {
        return new DefaultErrorHandler(recoverer, new FixedBackOff(1000, 3));
    }

    List<Object> directCall(Deduplicator deduplicator, Order order, Callable<String> refund) throws Exception {
        Scope refunds = deduplicator
                .scope("refund", EXTERNAL)
                .retryOn(ConnectException.class)
                .open();
        Outcome<String> outcome = refunds.key(order.shop(), order.orderId())
                .content(order, "sentAt")
                .run(String.class, refund);
        Optional<KeyStatus> status = refunds.key("acme", 1042).status();
        return List.of(outcome, status);
    }

    @PostMapping("/api/orders/{orderId}/reminders")
    @SubmitLock(window = "3s")
    abstract void remind();

    static void reserve(List<String> items, Consumer<String> warehouse) {
        for (String item : items) {
            Delivery.current().requireClaim();
            warehouse.accept(item);
        }
    }

    static void endTenant(KafkaListenerEndpointRegistry registry) {
        registry.unregisterListenerContainer("orders-acme").stop();
    }

    @Bean
    @Deduplicated(scope = "points", effects = TRANSACTIONAL, businessKey = "orderId")
    Consumer<Order> points(Books books) {
        return order -> books.addPoints(order);
    }

    static final class CardDeclinedException extends RuntimeException {}

    Receipt declinedCard(Order order) {
        Receipt receipt = Step.named("charge").call(Receipt.class, key -> {
            try {
                return gateway.charge(order, key);
            } catch (CardDeclinedException declined) {
                return Receipt.DECLINED;
            }
        });
        return receipt;
    }

    static void replay(Operator operator) {
        List<Case> open = operator.cases(CaseFilter.open("fulfil"), 0, 100);
        assertThat(open).extracting(Case::reason).containsExactly(Reason.FAILED);

        operator.decide(open.get(0), Decision.REPLAY, "my name", "the mailer is back");
        eventually(() ->
                assertThat(operator.cases(CaseFilter.open("fulfil"), 0, 100)).isEmpty());
    }

    static final class WithTenants {
        private Books books;

        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "fulfil", effects = TRANSACTIONAL, tenant = "#header('tenant')", businessKey = "orderId")
        void fulfil(Order order) {
            books.addPoints(order);
        }
    }
}
