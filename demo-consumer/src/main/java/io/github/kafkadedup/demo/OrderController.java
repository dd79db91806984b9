package io.github.kafkadedup.demo;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.web.Idempotent;
import java.net.URI;
import java.util.UUID;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
@SuppressWarnings("FutureReturnValueIgnored") // A send that is stored has nothing to wait for.
class OrderController {
    static final String SHOP = "web";

    private final Books books;
    private final KafkaTemplate<String, Object> kafka;

    record Purchase(String customer, long cents) {}

    record Notice(String serial, String reference) {}

    OrderController(Books books, KafkaTemplate<String, Object> kafka) {
        this.kafka = kafka;
        this.books = books;
    }

    /** This service has no login. One that has leaves {@code caller} out, and keys then belong to the principal. */
    @PostMapping("/api/orders")
    @Idempotent(scope = "place-order", effects = TRANSACTIONAL, caller = "customer")
    ResponseEntity<Order> place(@RequestBody Purchase purchase) {
        if (purchase.cents() <= 0 || purchase.customer().length() > 100) {
            throw new ResponseStatusException(
                    HttpStatus.BAD_REQUEST, "An order needs a customer and a positive amount");
        }
        Order order = new Order(SHOP, UUID.randomUUID().toString(), purchase.customer(), purchase.cents(), null);
        books.addOrder(order);
        kafka.send("orders", order.customer(), order);
        return ResponseEntity.created(URI.create("/api/orders/" + order.orderId()))
                .body(order);
    }

    @GetMapping("/api/orders/{orderId}")
    Books.Progress progress(@PathVariable String orderId) {
        return books.progress(SHOP + "-" + orderId);
    }

    @PostMapping(GatewayToken.CALLBACK)
    @Idempotent(scope = "payment-notice", effects = TRANSACTIONAL, businessKey = "serial")
    String paid(@RequestBody Notice notice) {
        books.addNotice(notice.reference(), notice.serial());
        return "SUCCESS";
    }
}
