package outside;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Deduplicated;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.admin.NewTopic;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;

/** What the first release did not have: a step, a stored send, and lanes. */
@Component
class Stepped implements Callable<Boolean> {
    private final KafkaTemplate<String, String> kafka;
    private final AtomicBoolean failed = new AtomicBoolean();
    private final List<String> receipts = new CopyOnWriteArrayList<>();

    Stepped(KafkaTemplate<String, String> kafka) {
        this.kafka = kafka;
    }

    @Bean
    static NewTopic paidTopic() {
        return new NewTopic("paid", 1, (short) 1);
    }

    @KafkaListener(id = "stepped", topics = "orders")
    @Deduplicated(scope = "stepped", effects = STEPS, businessKey = "id")
    void stepped(String order) throws SocketTimeoutException {
        String receipt = Step.named("charge")
                .reconcile(key -> Verdict.happened(order))
                .call(String.class, key -> {
                    if (order.contains("failing")) {
                        throw new SocketTimeoutException();
                    }
                    return order;
                });
        kafka.send("paid", "customer", receipt);
        if (order.contains("deferred") && !failed.getAndSet(true)) {
            throw new IllegalStateException("after the send");
        }
    }

    @KafkaListener(id = "paid", topics = "paid")
    @Deduplicated(scope = "paid", effects = TRANSACTIONAL, parallelism = 4)
    void paid(String receipt) {
        receipts.add(receipt.replaceAll("\\D", ""));
    }

    @Override
    public Boolean call() throws Exception {
        Outside.expect(List.of("1", "2", "3", "4"), () -> receipts);
        return true;
    }
}
