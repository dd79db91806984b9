package io.github.kafkadedup.test;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentSkipListSet;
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
 * Puts a running listener through a redelivery, a concurrent copy, work that outlasts the lock, a failure behind each step,
 * and a crash at each boundary, those of each step, send and hook among them. It names the trials that repeated or lost an effect, or
 * that needed a person although nothing was in doubt, and the results that a later run would not get as the first got them.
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
    private final DrilledInbox inbox;
    private final Map<String, ToLongFunction<String>> effects = new LinkedHashMap<>();
    private final Map<String, String> sends = new LinkedHashMap<>();
    private @Nullable Function<String, ProducerRecord<byte[], byte[]>> records;

    /** Lets the drill reach the application's connections. Import it into a test that has no {@link RealServers}. */
    public static final class Faults implements BeanPostProcessor {
        /** Called by Spring. */
        public Faults() {}

        @Override
        public Object postProcessAfterInitialization(Object bean, String name) {
            return bean instanceof DataSource source ? FaultyDataSource.installIn(source) : bean;
        }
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
        List<DataSource> all =
                List.copyOf(context.getBeansOfType(DataSource.class).values());
        dataSources =
                all.stream().map(FaultyDataSource::of).filter(Objects::nonNull).toList();
        Assert.state(!dataSources.isEmpty(), "Add @RealServers, or @Import(ListenerDrill.Faults.class), to the test");
        inbox = new DrilledInbox(
                all,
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
            Set<String> flaws = new ConcurrentSkipListSet<>();
            findings.addAll(
                    trial(topics, "a redelivery", false, record -> onListener(seen, DrillFaults.noteFlaws(flaws))));
            findings.addAll(flaws);
            List<String> boundaries = seen.names();
            int last = boundaries.lastIndexOf(Boundaries.COMMIT);
            findings.addAll(trial(
                    topics, "a concurrent copy", record -> onListener(copyAt(last, Duration.ZERO, topics, record))));
            findings.addAll(trial(
                    topics,
                    "work that outlasts the lock",
                    record -> onListener(copyAt(last, lockTtl, topics, record))));
            for (int i = 0; i < boundaries.size(); i++) {
                int boundary = i;
                if (boundaries.get(i).startsWith(Boundaries.END_OF)) {
                    String step = boundaries.get(i).substring(Boundaries.END_OF.length());
                    findings.addAll(trial(
                            topics,
                            "a failure behind " + step,
                            false,
                            record -> onListener(DrillFaults.failBehind(boundary))));
                }
                boolean ofStep = Boundaries.isOfStep(boundaries.get(i));
                findings.addAll(trial(
                        topics,
                        "a crash before " + boundaries.get(i),
                        record -> onListener(DrillFaults.crashAt(boundary, false, ofStep))));
                findings.addAll(trial(
                        topics,
                        "a crash after " + boundaries.get(i),
                        record -> onListener(DrillFaults.crashAt(boundary, true, ofStep))));
            }
            if (!sends.isEmpty()) {
                findings.addAll(trial(
                        topics,
                        "a crash of the relay before it sent",
                        record -> DrillFaults.crashOfRelayAt(FaultyDataSource.Execution::fetchesSends)));
                findings.addAll(trial(
                        topics,
                        "a crash of the relay after it sent",
                        record -> DrillFaults.crashOfRelayAt(call -> call.deletes("dedup_outbox"))));
            }
        }
        if (!findings.isEmpty()) {
            throw new AssertionError(
                    String.join("\n", findings) + "\nAn effect that a rollback does not undo belongs in a Step, or"
                            + " needs effects = EXTERNAL. Either way its reconciler has to answer truly.");
        }
    }

    private FaultyDataSource.Interceptor onListener(DrillFaults.Fault fault) {
        return onListener(new Boundaries(), fault);
    }

    private FaultyDataSource.Interceptor onListener(Boundaries boundaries, DrillFaults.Fault fault) {
        return call -> Objects.equals(KafkaUtils.getConsumerGroupId(), container.getGroupId())
                ? fault.at(boundaries.count(call), call)
                : call.proceed();
    }

    private List<String> trial(
            Topics topics, String name, Function<ProducerRecord<byte[], byte[]>, FaultyDataSource.Interceptor> faults) {
        return trial(topics, name, true, faults);
    }

    private List<String> trial(
            Topics topics,
            String name,
            boolean mayEndInDoubt,
            Function<ProducerRecord<byte[], byte[]>, FaultyDataSource.Interceptor> faults) {
        String id = UUID.randomUUID().toString();
        ProducerRecord<byte[], byte[]> record = requireNonNull(records).apply(id);
        FaultyDataSource.Interceptor fault = faults.apply(record);
        long casesBefore = inbox.lastCase();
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
        boolean parked = inbox.openCases("reason = 'UNKNOWN' AND id > " + casesBefore) > 0;
        inbox.letRecordsPassCasesAfter(casesBefore);
        List<String> findings = new ArrayList<>();
        if (parked && !mayEndInDoubt) {
            findings.add("After " + name + ", the record waits for a person: "
                    + inbox.errorsOfOpenCasesAfter(casesBefore).get(0));
        }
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
            inbox.giveUpOnHooks();
            Assertions.assertEquals(0, inbox.pendingHooks(), "hooks that have neither ended nor a case");
            Assertions.assertEquals(
                    0, inbox.openCases("due_ms IS NOT NULL"), "cases that the worker has yet to settle");
            Assertions.assertEquals(0, inbox.storedSends(), "sends that the broker does not have yet");
        });
    }

    private DrillFaults.Fault copyAt(int target, Duration wait, Topics topics, ProducerRecord<byte[], byte[]> record) {
        return (boundary, call) -> {
            if (boundary == target) {
                new RivalConsumer(container, consumers).deliverAfter(wait, topics, record);
            }
            return call.proceed();
        };
    }
}
