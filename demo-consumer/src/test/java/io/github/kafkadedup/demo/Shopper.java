package io.github.kafkadedup.demo;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import java.nio.file.Path;
import java.util.UUID;
import java.util.function.Supplier;
import org.springframework.web.client.RestClient;

/** A customer whose browser sends one order twice. */
final class Shopper {
    private Shopper() {}

    /** Returns the order's reference, once it has been paid, has its points, and has been confirmed by the gateway. */
    static String clickTwiceAndWait(String serviceUrl) {
        RestClient http = RestClient.create(serviceUrl);
        String key = UUID.randomUUID().toString();
        Supplier<URI> click = () -> http.post()
                .uri("/api/orders")
                .header("Idempotency-Key", key)
                .body(new OrderController.Purchase("customer-web", 2500))
                .retrieve()
                .toBodilessEntity()
                .getHeaders()
                .getLocation();
        URI order = click.get();
        assertThat(click.get()).isEqualTo(order);
        Supplier<Books.Progress> progress =
                () -> http.get().uri(order.toString()).retrieve().body(Books.Progress.class);
        eventually(() -> assertThat(progress.get()).matches(now -> now.awarded() > 0 && now.confirmed() > 0));
        assertThat(progress.get()).isEqualTo(new Books.Progress(1, 1, 0, 1, 1));
        return OrderController.SHOP + "-" + Path.of(order.getPath()).getFileName();
    }
}
