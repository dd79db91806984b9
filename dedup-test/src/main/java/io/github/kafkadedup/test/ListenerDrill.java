package io.github.kafkadedup.test;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import javax.sql.DataSource;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Assertions;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.context.ApplicationContext;
import org.springframework.format.datetime.standard.DurationFormatterUtils;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;

/**
 * Puts a running listener through a redelivery, a concurrent copy, work that outlasts the lock, and a crash at each
 * boundary, those of each step and send among them. It names the trials that repeated or lost an effect.
 *
 * <pre>{@code
 * @SpringBootTest
 * @RealServers
 * ...
 * ListenerDrill.of(context, "charge")
 *         .record(id -> Topics.record("payments", id, "{\"orderId\": \"" + id + "\"}"))
 *         .effect("charge", id -> gateway.chargesOf(id))
 *         .run();
 * }</pre>
 *
 * <p>A crash is a database connection that is cut under the listener, which takes its transaction with it. At a
 * step the instance also forgets what it knew of that step, so the step's reconciler has to find out.
 */
public final class ListenerDrill {
    private final MessageListenerContainer container;
    private final ConsumerFactory<?, ?> consumers;
    private final List<FaultyDataSource> dataSources;
    private final Duration lockTtl;
    private final InboxCounts inbox;
    private final Map<String, ToLongFunction<String>> effects = new LinkedHashMap<>();
    private final Map<String, String> sends = new LinkedHashMap<>();
    private @Nullable Function<String, ProducerRecord<byte[], byte[]>> records;

    /** Lets the drill reach the application's connections. Import it into a test that has no {@link RealServers}. */
    public static final class Faults implements BeanPostProcessor {
        /** Called by Spring. */
        public Faults() {}

        @Override
        public Object postProcessAfterInitialization(Object bean, String name) {
            return bean instanceof DataSource source && !(bean instanceof FaultyDataSource)
                    ? new FaultyDataSource(source)
                    : bean;
        }
    }

    /** What happens at a statement or commit of the listener's. One that is no boundary has the number -1. */
    private interface Fault {
        @Nullable
        Object at(int boundary, FaultyDataSource.Call call) throws SQLException;
    }

    private ListenerDrill(ApplicationContext context, String listenerId) {
        KafkaListenerEndpointRegistry registry = context.getBean(KafkaListenerEndpointRegistry.class);
        MessageListenerContainer found = registry.getListenerContainer(listenerId);
        Assert.isTrue(
                found != null,
                "No @KafkaListener has the id " + listenerId + ", only " + registry.getListenerContainerIds());
        container = found;
        consumers = (ConsumerFactory<?, ?>)
                requireNonNull(new DirectFieldAccessor(found).getPropertyValue("consumerFactory"));
        dataSources = context.getBeansOfType(DataSource.class).values().stream()
                .filter(FaultyDataSource.class::isInstance)
                .map(FaultyDataSource.class::cast)
                .toList();
        Assert.state(!dataSources.isEmpty(), "Add @RealServers, or @Import(ListenerDrill.Faults.class), to the test");
        inbox = new InboxCounts(
                dataSources,
                context.getEnvironment().getProperty("dedup.jdbc.schema", "").strip());
        lockTtl = DurationFormatterUtils.detectAndParse(context.getEnvironment().getProperty("dedup.lock.ttl", "5s"));
    }

    /** Begins a drill of the {@code @KafkaListener} with this id. */
    public static ListenerDrill of(ApplicationContext context, String listenerId) {
        return new ListenerDrill(context, listenerId);
    }

    /** Says how to make the record for an operation. Its message id or business key must come from the given id. */
    public ListenerDrill record(Function<String, ProducerRecord<byte[], byte[]>> records) {
        this.records = records;
        return this;
    }

    /** Says how to count one of the listener's effects for an operation. Name each, those outside the database above all. */
    public ListenerDrill effect(String name, ToLongFunction<String> count) {
        effects.put(name, count);
        return this;
    }

    /** Names a topic that the listener sends one record to for each operation. Copies with one message id count once. */
    public ListenerDrill send(String name, String topic) {
        sends.put(name, topic);
        return this;
    }

    /** Runs every trial, and fails with those after which an effect had happened twice, or not at all without a case. */
    public void run() {
        Assert.state(
                records != null && !(effects.isEmpty() && sends.isEmpty()), "Call record(...) and effect(...) first");
        Object servers = requireNonNull(consumers.getConfigurationProperties().get("bootstrap.servers"));
        List<String> findings = new ArrayList<>();
        try (Topics topics = new Topics(
                servers instanceof Collection<?> list
                        ? StringUtils.collectionToCommaDelimitedString(list)
                        : servers.toString())) {
            Boundaries seen = new Boundaries();
            findings.addAll(
                    trial(topics, "a redelivery", record -> onListener(seen, (boundary, call) -> call.proceed())));
            List<String> boundaries = seen.names();
            int last = boundaries.size() - 1;
            findings.addAll(trial(
                    topics, "a concurrent copy", record -> onListener(copyAt(last, Duration.ZERO, topics, record))));
            findings.addAll(trial(
                    topics,
                    "work that outlasts the lock",
                    record -> onListener(copyAt(last, lockTtl, topics, record))));
            for (int i = 0; i <= last; i++) {
                int boundary = i;
                boolean ofStep = Boundaries.isOfStep(boundaries.get(i));
                findings.addAll(trial(
                        topics,
                        "a crash before " + boundaries.get(i),
                        record -> onListener(crashAt(boundary, false, ofStep))));
                findings.addAll(trial(
                        topics,
                        "a crash after " + boundaries.get(i),
                        record -> onListener(crashAt(boundary, true, ofStep))));
            }
            if (!sends.isEmpty()) {
                findings.addAll(trial(
                        topics,
                        "a crash of the relay before it sent",
                        record -> crashOfRelayAt("SELECT .* FROM dedup_outbox WHERE order_hash.*")));
                findings.addAll(trial(
                        topics,
                        "a crash of the relay after it sent",
                        record -> crashOfRelayAt("DELETE .* dedup_outbox .*")));
            }
        }
        if (!findings.isEmpty()) {
            throw new AssertionError(
                    String.join("\n", findings) + "\nAn effect that a rollback does not undo belongs in a Step, or"
                            + " needs effects = EXTERNAL. Either way its reconciler has to answer truly.");
        }
    }

    private FaultyDataSource.Interceptor onListener(Fault fault) {
        return onListener(new Boundaries(), fault);
    }

    private FaultyDataSource.Interceptor onListener(Boundaries boundaries, Fault fault) {
        return call -> Objects.equals(KafkaUtils.getConsumerGroupId(), container.getGroupId())
                ? fault.at(boundaries.count(call), call)
                : call.proceed();
    }

    private List<String> trial(
            Topics topics, String name, Function<ProducerRecord<byte[], byte[]>, FaultyDataSource.Interceptor> faults) {
        String id = UUID.randomUUID().toString();
        ProducerRecord<byte[], byte[]> record = requireNonNull(records).apply(id);
        FaultyDataSource.Interceptor fault = faults.apply(record);
        long casesBefore = inbox.openCases("1 = 1");
        Map<String, ToLongFunction<String>> counters = new LinkedHashMap<>(effects);
        sends.forEach((send, topic) -> {
            long before = messages(topics, topic);
            counters.put(send, unused -> messages(topics, topic) - before);
        });
        dataSources.forEach(source -> source.intercept(fault));
        try {
            sendAndSettle(topics, record);
        } finally {
            dataSources.forEach(FaultyDataSource::heal);
        }
        sendAndSettle(topics, record);
        boolean parked = inbox.openCases("reason = 'UNKNOWN'") > 0 && inbox.openCases("1 = 1") > casesBefore;
        List<String> findings = new ArrayList<>();
        counters.forEach((effect, counter) -> {
            long times = counter.applyAsLong(id);
            if (times > 1 || (times == 0 && !parked)) {
                findings.add("After " + name + ", '" + effect + "' happened " + times + " times.");
            }
        });
        return findings;
    }

    private static long messages(Topics topics, String topic) {
        return topics.read(topic).stream()
                .map(record -> Optional.ofNullable(record.headers().lastHeader("messageId"))
                        .<Object>map(id -> ByteBuffer.wrap(id.value()))
                        .orElse(record))
                .distinct()
                .count();
    }

    private void sendAndSettle(Topics topics, ProducerRecord<byte[], byte[]> record) {
        topics.send(record);
        eventually(() -> {
            Assertions.assertEquals(
                    0, topics.lag(requireNonNull(container.getGroupId()), record.topic()), "records not committed");
            Assertions.assertEquals(
                    0, inbox.openCases("due_ms IS NOT NULL"), "cases that the worker has yet to settle");
            Assertions.assertEquals(0, inbox.storedSends(), "sends that the broker does not have yet");
        });
    }

    private static Fault crashAt(int target, boolean afterIt, boolean ofStep) {
        AtomicBoolean forgets = new AtomicBoolean();
        return (boundary, call) -> {
            // An instance that has only lost its connection writes the step's end again. A dead one could not.
            if (call.sql().matches("(?s)(UPDATE|DELETE FROM) dedup_step.*") && forgets.getAndSet(false)) {
                return 1;
            }
            Object answer = boundary != target || afterIt ? call.proceed() : null;
            if (boundary == target) {
                forgets.set(ofStep);
                throw call.cut();
            }
            return answer;
        };
    }

    private static FaultyDataSource.Interceptor crashOfRelayAt(String statement) {
        AtomicBoolean crashed = new AtomicBoolean();
        return call -> {
            if (call.sql().matches(statement) && !crashed.getAndSet(true)) {
                throw call.cut();
            }
            return call.proceed();
        };
    }

    private Fault copyAt(int target, Duration wait, Topics topics, ProducerRecord<byte[], byte[]> record) {
        return (boundary, call) -> {
            if (boundary == target) {
                new RivalConsumer(container, consumers).deliverAfter(wait, topics, record);
            }
            return call.proceed();
        };
    }
}
