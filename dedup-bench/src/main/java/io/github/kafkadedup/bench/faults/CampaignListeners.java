package io.github.kafkadedup.bench.faults;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Deduplicated;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.AbstractConsumerSeekAware;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.event.TransactionalEventListener;

/** The listeners of a consumer process, one for each lane. */
final class CampaignListeners {
    /** Empty unless the campaign has tenants. */
    static final String TENANT = "${tenant:}";

    private CampaignListeners() {}

    @SuppressWarnings("NullAway.Init") // Spring fills the fields.
    abstract static class Booking extends AbstractConsumerSeekAware {
        private final Set<Long> failed = ConcurrentHashMap.newKeySet();

        @Autowired
        JdbcTemplate jdbc;

        @Autowired
        KafkaTemplate<String, String> kafka;

        /** Some orders fail once in each process, after their write and their send. */
        void book(Lane lane, List<Order> orders) {
            orders.forEach(Booking::refusePoison);
            write(lane, orders);
            lane.events().ifPresent(topic -> orders.forEach(order -> announce(topic, order)));
            if (!lane.isExternal()
                    && orders.stream().anyMatch(order -> order.id() % 4999 == 7 && failed.add(order.id()))) {
                throw new IllegalStateException("Failing on purpose");
            }
        }

        void write(Lane lane, List<Order> orders) {
            jdbc.batchUpdate(
                    "INSERT INTO " + lane.id() + " (id) VALUES (?)",
                    orders.stream().map(order -> new Object[] {order.id()}).toList());
        }

        @SuppressWarnings("FutureReturnValueIgnored")
        void announce(String topic, Order order) {
            kafka.send(topic, order.customer(), String.valueOf(order.id()));
        }

        static void refusePoison(Order order) {
            if (order.id() < 0) {
                throw new AssertionError("Poison", new Refused());
            }
        }

        /** Goes back by some polls in each partition that this consumer has. */
        void rewind() {
            getTopicsAndCallbacks()
                    .forEach((partition, seeks) -> seeks.forEach(each ->
                            each.seek(partition.topic(), partition.partition(), offset -> Math.max(0, offset - 2000))));
        }
    }

    static class Single extends Booking {
        @KafkaListener(id = "single", topics = "single")
        @Deduplicated(scope = "single", tenant = TENANT, effects = TRANSACTIONAL)
        void on(Order order) {
            book(Lane.SINGLE, List.of(order));
        }
    }

    @SuppressWarnings("NullAway.Init")
    static class Hooked extends Booking {
        record Booked(String topic, Order order) {}

        @Autowired
        ApplicationEventPublisher events;

        @KafkaListener(id = "hooked", topics = "hooked")
        @Deduplicated(scope = "hooked", tenant = TENANT, effects = TRANSACTIONAL)
        void on(Order order) {
            book(Lane.HOOKED, List.of(order));
        }

        @Override
        void announce(String topic, Order order) {
            events.publishEvent(new Booked(topic, order));
        }

        @TransactionalEventListener
        void afterCommit(Booked booked) {
            super.announce(booked.topic(), booked.order());
        }
    }

    static class Grouped extends Booking {
        @KafkaListener(id = "grouped", topics = "grouped")
        @Deduplicated(scope = "grouped", tenant = TENANT, effects = TRANSACTIONAL, groupCommit = true)
        void on(Order order) {
            book(Lane.GROUPED, List.of(order));
        }
    }

    static class Batched extends Booking {
        @KafkaListener(id = "batched", topics = "batched", batch = "true")
        @Deduplicated(scope = "batched", tenant = TENANT, effects = TRANSACTIONAL)
        void on(List<Order> orders) {
            book(Lane.BATCHED, orders);
        }
    }

    static class ParallelBooked extends Booking {
        @KafkaListener(id = "parallel_booked", topics = "parallel_booked")
        @Deduplicated(scope = "parallel_booked", tenant = TENANT, effects = TRANSACTIONAL, parallelism = 4)
        void on(Order order) {
            book(Lane.PARALLEL_BOOKED, List.of(order));
        }
    }

    static final class Refused extends RuntimeException {}

    public static class Answer {}

    public static class Receipt extends Answer {
        public long order;

        static Receipt of(Order order) {
            Receipt receipt = new Receipt();
            receipt.order = order.id();
            return receipt;
        }
    }

    @SuppressWarnings("NullAway.Init")
    abstract static class Charging extends Booking {
        private final HttpClient http =
                HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

        @Value("${gateway}")
        private String gateway;

        int call(String method, String service, Order order) throws IOException, InterruptedException {
            HttpRequest request = HttpRequest.newBuilder(URI.create(gateway + service + "/" + order.id()))
                    .method(method, HttpRequest.BodyPublishers.noBody())
                    .build();
            return http.send(request, HttpResponse.BodyHandlers.discarding()).statusCode();
        }

        void post(Lane lane, String service, Order order) throws IOException, InterruptedException {
            if (call("POST", service, order) == 429) {
                throw new Refused();
            }
            CampaignConsumer.stallIfAsked(lane);
        }

        Verdict lookUp(String service, Order order, Verdict ifFound) throws IOException, InterruptedException {
            int status = call("GET", service, order);
            return status == 204 ? ifFound : status == 404 ? Verdict.didNotHappen() : Verdict.cannotTell();
        }

        void charge(Lane lane, Order order) throws IOException, InterruptedException {
            refusePoison(order);
            post(lane, lane.calls().get(0), order);
            book(lane, List.of(order));
        }

        Verdict askAboutCharge(Lane lane, Order order) throws IOException, InterruptedException {
            Verdict verdict = lookUp(lane.calls().get(0), order, Verdict.happened());
            if (verdict.kind() == Verdict.Kind.HAPPENED) {
                book(lane, List.of(order));
            }
            return verdict;
        }

        void takeSteps(Lane lane, Order order) throws Exception {
            refusePoison(order);
            for (String service : lane.calls()) {
                Answer answer = Step.named(service)
                        .retryOn(Refused.class)
                        .reconcile(key -> lookUp(service, order, Verdict.happened(Receipt.of(order))))
                        .call(Answer.class, key -> {
                            post(lane, service, order);
                            return Receipt.of(order);
                        });
                // A result that comes back as its declared class shows as a lost order.
                if (!(answer instanceof Receipt receipt && receipt.order == order.id())) {
                    return;
                }
            }
            book(lane, List.of(order));
        }
    }

    static class Stepped extends Charging {
        @KafkaListener(id = "stepped", topics = "stepped")
        @Deduplicated(scope = "stepped", tenant = TENANT, effects = STEPS)
        void on(Order order) throws Exception {
            takeSteps(Lane.STEPPED, order);
        }
    }

    static class ParallelStepped extends Charging {
        @KafkaListener(id = "parallel_stepped", topics = "parallel_stepped")
        @Deduplicated(scope = "parallel_stepped", tenant = TENANT, effects = STEPS, parallelism = 20)
        void on(Order order) throws Exception {
            takeSteps(Lane.PARALLEL_STEPPED, order);
        }
    }

    static class Charged extends Charging {
        @KafkaListener(id = "charged", topics = "charged")
        @Deduplicated(
                scope = "charged",
                tenant = TENANT,
                effects = EXTERNAL,
                retryOn = Refused.class,
                reconciler = "ask")
        void on(Order order) throws IOException, InterruptedException {
            charge(Lane.CHARGED, order);
        }

        Verdict ask(Order order) throws IOException, InterruptedException {
            return askAboutCharge(Lane.CHARGED, order);
        }
    }

    static class ParallelCharged extends Charging {
        @KafkaListener(id = "parallel_charged", topics = "parallel_charged")
        @Deduplicated(
                scope = "parallel_charged",
                tenant = TENANT,
                effects = EXTERNAL,
                retryOn = Refused.class,
                reconciler = "ask",
                parallelism = 20)
        void on(Order order) throws IOException, InterruptedException {
            charge(Lane.PARALLEL_CHARGED, order);
        }

        Verdict ask(Order order) throws IOException, InterruptedException {
            return askAboutCharge(Lane.PARALLEL_CHARGED, order);
        }
    }

    static class ChargedByHand extends Charging {
        @KafkaListener(id = "charged", topics = "charged")
        @Transactional(rollbackFor = Exception.class)
        public void on(ConsumerRecord<String, Order> record) throws IOException, InterruptedException {
            if (jdbc.update("INSERT INTO inbox VALUES (?) ON CONFLICT DO NOTHING", Order.messageId(record)) == 1) {
                charge(Lane.CHARGED, record.value());
            }
        }
    }
}
