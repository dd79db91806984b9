package io.github.kafkadedup.demo;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.kafka.Deduplicated;
import org.springframework.context.annotation.Scope;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;

/** A sample of the manual's. Nothing makes one. */
@Component
@Scope("prototype")
class TenantListener {
    private final String tenant;

    TenantListener(String tenant) {
        this.tenant = tenant;
    }

    public String getTenant() {
        return tenant;
    }

    @KafkaListener(id = "orders-#{__listener.tenant}", topics = "orders-#{__listener.tenant}")
    @Deduplicated(scope = "orders-#{__listener.tenant}", effects = TRANSACTIONAL)
    void on(Order order) {}
}
