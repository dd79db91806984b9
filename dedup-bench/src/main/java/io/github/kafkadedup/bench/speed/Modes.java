package io.github.kafkadedup.bench.speed;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.kafka.Deduplicated;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.annotation.Import;
import org.springframework.kafka.annotation.KafkaListener;

/** The library's modes, with default settings and the Redis lock on. */
final class Modes {
    private Modes() {}

    static class Default extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "default", effects = TRANSACTIONAL)
        void on(ConsumerRecord<String, Order> record) {
            book(record.value());
        }
    }

    static class GroupCommit extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "grouped", effects = TRANSACTIONAL, groupCommit = true)
        void on(ConsumerRecord<String, Order> record) {
            book(record.value());
        }
    }

    static class Batch extends Ledger {
        @KafkaListener(topics = "orders", batch = "true")
        @Deduplicated(scope = "batched", effects = TRANSACTIONAL)
        void on(List<ConsumerRecord<String, Order>> records) {
            book(records);
        }
    }

    static class External extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "outside", effects = EXTERNAL)
        void on(ConsumerRecord<String, Order> record) {
            book(record.value());
        }
    }

    static class EightLanes extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "eight", effects = TRANSACTIONAL, parallelism = 8)
        void on(ConsumerRecord<String, Order> record) {
            book(record.value());
        }
    }

    static class ParallelCalls extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "calls", effects = EXTERNAL, parallelism = ParallelBench.AT_A_TIME)
        void on(ConsumerRecord<String, Order> record) {
            SlowCall.make(record.value());
            book(record.value());
        }
    }

    static class ParallelSteps extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "steps", effects = STEPS, parallelism = ParallelBench.AT_A_TIME)
        void on(ConsumerRecord<String, Order> record) {
            var unused = Step.named("charge").call(String.class, key -> SlowCall.make(record.value()));
            book(record.value());
        }
    }

    static class Steps extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "steps", effects = STEPS)
        void on(ConsumerRecord<String, Order> record) {
            Order order = record.value();
            var unused = Step.named("charge").call(String.class, key -> charge(order));
            Step.named("mail").run(key -> {});
            book(order);
        }
    }

    static class ByBusinessKey extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(
                scope = "keyed",
                effects = TRANSACTIONAL,
                businessKey = {"customer", "id"})
        void on(Order order) {
            book(order);
        }
    }

    static class Uncompared extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "any", effects = TRANSACTIONAL, ignore = "*")
        void on(ConsumerRecord<String, Object> record) {
            book(Payloads.order(record.value()));
        }
    }

    static class AnyPayload extends Ledger {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "any", effects = TRANSACTIONAL)
        void on(ConsumerRecord<String, Object> record) {
            book(Payloads.order(record.value()));
        }
    }

    @Import(JpaLedger.class)
    static class Jpa extends Ledger {
        private final JpaLedger ledger;

        Jpa(JpaLedger ledger) {
            this.ledger = ledger;
        }

        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "jpa", effects = TRANSACTIONAL)
        void on(ConsumerRecord<String, Order> record) {
            ledger.book(record.value());
        }
    }

    static class Sending extends Announcing {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "sending", effects = TRANSACTIONAL)
        void on(ConsumerRecord<String, Order> record) {
            bookAndSend(record.value());
        }
    }

    static class GroupSending extends Announcing {
        @KafkaListener(topics = "orders")
        @Deduplicated(scope = "sending", effects = TRANSACTIONAL, groupCommit = true)
        void on(ConsumerRecord<String, Order> record) {
            bookAndSend(record.value());
        }
    }
}
