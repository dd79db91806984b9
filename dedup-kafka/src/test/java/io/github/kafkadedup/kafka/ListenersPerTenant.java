package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.Conditions;
import io.github.kafkadedup.test.Topics;
import java.util.stream.Stream;
import org.springframework.context.annotation.Scope;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;

/** Makes and removes listeners at run time, as an application does for its tenants. */
record ListenersPerTenant(App app) {
    @Scope("prototype")
    public static class Tenant extends Listeners.Scripted {
        private final String name;
        private final String scope;
        private final String topic;
        private final String group;

        Tenant(String name, String scope, String topic, String group) {
            this.name = name;
            this.scope = scope;
            this.topic = topic;
            this.group = group;
        }

        public String getName() {
            return name;
        }

        public String getScope() {
            return scope;
        }

        public String getTopic() {
            return topic;
        }

        public String getGroup() {
            return group;
        }

        @KafkaListener(id = "#{__listener.name}", topics = "#{__listener.topic}", groupId = "#{__listener.group}")
        @Deduplicated(scope = "#{__listener.scope}", effects = TRANSACTIONAL)
        public void on(String value) throws Exception {
            script.book(name + " " + value);
        }
    }

    /** Returns the tenant's own topic, which is also its group. */
    String add(String name, String scope) {
        String topic = app.name + "-" + name;
        if (!app.topics.exists(topic)) {
            app.topics.create(topic, 1);
        }
        add(name, scope, topic, topic);
        return topic;
    }

    void add(String name, String scope, String topic, String group) {
        app.context.getBean(Tenant.class, name, scope, topic, group);
    }

    void remove(String name) {
        app.context
                .getBean(KafkaListenerEndpointRegistry.class)
                .unregisterListenerContainer(name)
                .stop();
    }

    void send(String topic, String... values) {
        Stream.of(values).forEach(value -> app.topics.send(Topics.record(topic, value, value, "messageId", value)));
    }

    void awaitDrained(String topic) {
        Conditions.eventually(() -> assertThat(app.topics.lag(topic, topic)).isZero());
    }
}
