package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import java.net.ConnectException;
import java.util.List;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;

/** Each kind of listener, with a tenant. */
final class TenantListeners {
    static final String TENANT = "#header('tenant')";

    private TenantListeners() {}

    static List<Class<?>> all() {
        return List.of(Books.class, InGroups.class, InBatches.class, OnLanes.class, Charges.class, TakesSteps.class);
    }

    abstract static class Base {
        @Autowired
        Script script;
    }

    static class Books extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, tenant = TENANT)
        void on(String value) throws Exception {
            assertThat(value).startsWith(Delivery.current().tenant());
            script.book(value);
        }
    }

    static class InGroups extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, tenant = TENANT, groupCommit = true)
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class InBatches extends Base {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, tenant = TENANT)
        void on(List<String> values) throws Exception {
            for (String value : values) {
                assertThat(value).startsWith(Delivery.batch().get(0).tenant());
                script.book(value);
            }
        }
    }

    static class OnLanes extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, tenant = TENANT, parallelism = 6)
        void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class Charges extends Base {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = EXTERNAL,
                tenant = TENANT,
                retryOn = ConnectException.class,
                reconciler = "ask")
        void on(String value) throws Exception {
            script.call("connect " + Delivery.current().tenant());
            script.call(value);
            script.write(value);
        }

        Verdict ask(String value) {
            script.write(value);
            return script.count(value) > 0 ? Verdict.happened() : Verdict.didNotHappen();
        }
    }

    static class TakesSteps extends Base {
        @Autowired
        KafkaTemplate<Object, Object> kafka;

        @Value("${topic}")
        String topic;

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS, tenant = TENANT)
        void on(String value) throws Exception {
            Step.named("charge")
                    .reconcile(key -> Restores.Gateway.lookUp(script, value))
                    .run(key -> script.call(value));
            script.call("behind " + value);
            script.write(value);
            if (script.count("announces") > 0) {
                var unused = kafka.send(topic + "-events", "key", value);
            }
        }
    }
}
