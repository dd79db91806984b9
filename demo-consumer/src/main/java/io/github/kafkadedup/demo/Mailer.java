package io.github.kafkadedup.demo;

import org.springframework.stereotype.Component;
import org.springframework.web.client.RestClient;

/** The mail service. It sends one mail for each key, however often it is asked to. */
@Component
class Mailer {
    private final RestClient http;

    Mailer(RestClient provider) {
        http = provider;
    }

    void confirm(Order order, String key) {
        http.put().uri("/mails/{key}", key).body(order.reference()).retrieve().toBodilessEntity();
    }
}
