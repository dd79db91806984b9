package outside;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.web.Idempotent;
import io.github.kafkadedup.web.SubmitLock;
import java.net.URI;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import org.springframework.core.env.Environment;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** The HTTP adapter, the Redis lock, health and meters, where the project has them. */
@RestController
class Web implements Callable<Void> {
    private final Environment environment;

    Web(Environment environment) {
        this.environment = environment;
    }

    @PostMapping("/orders")
    @Idempotent(scope = "order", effects = TRANSACTIONAL)
    ResponseEntity<Map<String, UUID>> order(@RequestBody Map<String, Object> order) {
        return ResponseEntity.created(URI.create("/orders/1")).body(Map.of("id", UUID.randomUUID()));
    }

    @PostMapping("/clicks")
    @SubmitLock(window = "1h")
    void click() {}

    @Override
    public Void call() throws Exception {
        RestClient http = RestClient.builder()
                .baseUrl("http://127.0.0.1:" + environment.getProperty("local.server.port"))
                .defaultStatusHandler(status -> true, (request, response) -> {})
                .build();
        Callable<String> order = () -> {
            ResponseEntity<String> response = http.post()
                    .uri("/orders")
                    .header("Idempotency-Key", "k")
                    .body(Map.of("item", 1))
                    .retrieve()
                    .toEntity(String.class);
            return response.getStatusCode().value() + " "
                    + response.getHeaders().getLocation() + " " + response.getBody();
        };
        String first = order.call();
        Outside.expect(true, () -> first.startsWith("201 /orders/1 {\"id\""));
        Outside.expect(first, order);
        Outside.expect(
                429,
                () -> http.post()
                        .uri("/clicks")
                        .retrieve()
                        .toBodilessEntity()
                        .getStatusCode()
                        .value());
        Outside.expect(
                true,
                () -> http.get()
                        .uri("/actuator/health")
                        .retrieve()
                        .body(String.class)
                        .contains("\"lock\":\"redis\""));
        Outside.expect(
                true,
                () -> http.get()
                        .uri("/actuator/metrics")
                        .retrieve()
                        .body(String.class)
                        .contains("dedup.deliveries"));
        return null;
    }
}
