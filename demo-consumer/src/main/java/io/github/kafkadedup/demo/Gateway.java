package io.github.kafkadedup.demo;

import static java.util.Objects.requireNonNull;

import java.util.Optional;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.stereotype.Component;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.client.RestClient;

/** The payment provider. It charges as often as it is asked to, and can say whether it has a charge with a given key. */
@Component
class Gateway {
    private final RestClient http;

    /** The gateway said that it has charged nothing. */
    static final class Refused extends RuntimeException {
        Refused() {
            super("The gateway is not taking this charge just now");
        }
    }

    Gateway(RestClient provider) {
        http = provider;
    }

    Receipt charge(Order order, String key) {
        ResponseEntity<String> answer = http.post()
                .uri("/charges/{key}", key)
                .body(order.reference() + " " + order.cents())
                .retrieve()
                .onStatus(HttpStatus.TOO_MANY_REQUESTS::equals, (request, response) -> {
                    throw new Refused();
                })
                .onStatus(HttpStatus.PAYMENT_REQUIRED::equals, (request, response) -> {})
                .toEntity(String.class);
        return answer.getStatusCode().isError()
                ? Receipt.DECLINED
                : new Receipt(requireNonNull(answer.getBody()), false);
    }

    Optional<Receipt> find(String key) {
        try {
            return Optional.of(
                    new Receipt(http.get().uri("/charges/{key}", key).retrieve().requiredBody(String.class), false));
        } catch (HttpClientErrorException.NotFound e) {
            return Optional.empty();
        }
    }
}
