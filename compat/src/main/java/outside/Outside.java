package outside;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.SpringBootVersion;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.transaction.KafkaTransactionManager;

/** Runs the main job, and ends with an exception unless every listener had each effect once. */
@SpringBootApplication
public class Outside {
    @Bean
    NewTopic orders() {
        return new NewTopic("orders", 1, (short) 1);
    }

    @Bean
    ConcurrentKafkaListenerContainerFactory<Object, Object> transactional(
            ConsumerFactory<Object, Object> consumers, ProducerFactory<?, ?> producers) {
        var own = new DefaultKafkaProducerFactory<>(producers.getConfigurationProperties());
        own.setTransactionIdPrefix("outside-");
        var factory = new ConcurrentKafkaListenerContainerFactory<Object, Object>();
        factory.setConsumerFactory(consumers);
        factory.getContainerProperties().setKafkaAwareTransactionManager(new KafkaTransactionManager<>(own));
        return factory;
    }

    public static void main(String[] args) {
        try (ConfigurableApplicationContext context = SpringApplication.run(Outside.class, args)) {
            runMainJob(context);
            for (Callable<?> more : context.getBeansOfType(Callable.class).values()) {
                more.call();
            }
            boolean virtual =
                    context.getEnvironment().getProperty("spring.threads.virtual.enabled", Boolean.class, false);
            expect(virtual, () -> Listeners.THREADS.contains("VirtualThread"));
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.out.println("Passed on Boot " + SpringBootVersion.getVersion() + " and Java "
                + Runtime.version().feature());
        System.exit(0);
    }

    @SuppressWarnings("unchecked")
    private static void runMainJob(ConfigurableApplicationContext context) throws Exception {
        KafkaTemplate<String, String> kafka = context.getBean(KafkaTemplate.class);
        for (String order : List.of("1 plain", "1 plain", "1 changed", "2 deferred", "3 failing", "4 behind")) {
            var record = new ProducerRecord<>(
                    "orders", "customer", "{\"id\": %s, \"note\": \"%s\"}".formatted((Object[]) order.split(" ")));
            record.headers().add("messageId", order.substring(0, 1).getBytes(UTF_8));
            kafka.send(record).get();
        }
        Operator operator = context.getBean(Operator.class);
        List<String> parking = List.of("single", "grouped", "batch", "inTransaction");
        for (String scope : parking) {
            expect(
                    List.of(Reason.CONFLICT, Reason.FAILED, Reason.HELD),
                    () -> operator.cases(CaseFilter.open(scope), 0, 9).stream()
                            .map(parked -> parked.reason())
                            .toList());
            expect(0L, () -> operator.backlog(scope).unpublished());
        }
        Listeners.mended = true;
        parking.forEach(scope -> operator.decisions(Decision.REPLAY, "check", "")
                .submit(CaseFilter.open(scope).withReason(Reason.FAILED)));
        JdbcTemplate jdbc = context.getBean(JdbcTemplate.class);
        expect(
                "24 of 24",
                () -> jdbc.queryForObject(
                        "SELECT COUNT(DISTINCT (listener, entry)) || ' of ' || COUNT(*) FROM ledger", String.class));
    }

    static void expect(Object expected, Callable<?> actual) throws Exception {
        for (long end = System.nanoTime() + 90_000_000_000L; !expected.equals(actual.call()); Thread.sleep(100)) {
            if (System.nanoTime() > end) {
                throw new IllegalStateException("Expected " + expected + ", but got " + actual.call());
            }
        }
    }
}
