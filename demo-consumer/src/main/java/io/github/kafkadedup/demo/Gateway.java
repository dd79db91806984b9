package io.github.kafkadedup.demo;

import java.net.http.HttpClient;
import java.time.Duration;
import java.util.Optional;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.stereotype.Component;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.client.RestClient;

/** The payment provider. It charges as often as it is asked to. */
@Component
class Gateway {
    private final RestClient http;

    /** The gateway said that it has charged nothing. */
    static final class Refused extends RuntimeException {
        Refused() {
            super("The gateway is not taking this charge just now");
        }
    }

    Gateway(@Value("${gateway.url}") String url) {
        JdkClientHttpRequestFactory requests = new JdkClientHttpRequestFactory(
                HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build());
        requests.setReadTimeout(Duration.ofSeconds(10));
        http = RestClient.builder().baseUrl(url).requestFactory(requests).build();
    }

    /** Returns the receipt's number. */
    String charge(Order order) {
        return http.post()
                .uri("/charges/{reference}", order.reference())
                .body(Long.toString(order.cents()))
                .retrieve()
                .onStatus(HttpStatus.TOO_MANY_REQUESTS::equals, (request, response) -> {
                    throw new Refused();
                })
                .requiredBody(String.class);
    }

    Optional<String> find(Order order) {
        try {
            return Optional.of(http.get()
                    .uri("/charges/{reference}", order.reference())
                    .retrieve()
                    .requiredBody(String.class));
        } catch (HttpClientErrorException.NotFound e) {
            return Optional.empty();
        }
    }
}
