package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.kafka.Listeners.Batch;
import io.github.kafkadedup.kafka.Listeners.External;
import io.github.kafkadedup.kafka.Listeners.Grouped;
import io.github.kafkadedup.kafka.Listeners.OwnHandler;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.internal.TcpProxy;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.ConsumerAwareRebalanceListener;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.CollectionUtils;

class DeferralTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    static Stream<Arguments> outages() {
        return Stream.of(Plain.class, Grouped.class, Batch.class, External.class)
                .flatMap(listener -> Stream.of(arguments(listener, true), arguments(listener, false)));
    }

    /** The application's handler would drop a record at its second failure. */
    @ParameterizedTest
    @MethodSource("outages")
    void whileTheDatabaseIsAwayNoRetryIsSpentNothingIsSkippedAndNothingSpins(Class<?> listener, boolean lineIsDown)
            throws IOException {
        try (TcpProxy line = new TcpProxy(app.db.server().address())) {
            app.withPool(
                    pool -> {
                        pool.setJdbcUrl(app.db.urlThrough(line.address()));
                        pool.setConnectionTimeout(250);
                    },
                    UnaryOperator.identity());
            app.start(listener, OwnHandler.class).send("before").drained();
            MeterRegistry meters = new SimpleMeterRegistry();
            new DedupMetrics(app.context.getBean(Deduplicator.class)).bindTo(meters);
            FunctionCounter deferrals =
                    meters.get("dedup.deliveries").tag("outcome", "deferred").functionCounter();
            if (lineIsDown) {
                line.down();
            } else {
                app.faults.intercept(statement -> {
                    throw new SQLException("Any error at all", "XX000");
                });
            }
            long start = System.nanoTime();

            app.send("a", "b");
            eventually(() -> assertThat(deferrals.count()).isGreaterThanOrEqualTo(6));

            assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofMillis(1500));
            assertThat(app.committed()).isOne();
            line.heal();
            app.faults.heal();
            assertThat(app.drained()).containsExactly("before", "a", "b");
            assertThat(app.context.getBean(OwnHandler.class).dropped).isEmpty();
            app.stop();
        }
    }

    /** Claims a key from outside, as another owner's open transaction does. */
    private Connection occupy(String id) throws SQLException {
        Connection owner = app.db.jdbc().getDataSource().getConnection();
        owner.setAutoCommit(false);
        try (PreparedStatement claim = owner.prepareStatement("""
                INSERT INTO dedup_inbox (key_hash, fingerprint, fingerprint_method, changed_ms, attempt, scope, state, key_label)
                VALUES (?, 0, 0, 0, 1, '', 'SUCCEEDED', '')""")) {
            claim.setObject(
                    1, Key.of(app.name, KeySource.MESSAGE_ID, List.of(id)).hash());
            claim.execute();
        }
        return owner;
    }

    static class Rebalances {
        final AtomicInteger assignments = new AtomicInteger();

        @Bean
        ConsumerAwareRebalanceListener counter() {
            return new ConsumerAwareRebalanceListener() {
                @Override
                public void onPartitionsAssigned(Consumer<?, ?> consumer, Collection<TopicPartition> partitions) {
                    assignments.incrementAndGet();
                }
            };
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Batch.class})
    void aKeyBusyForLongerThanThePollIntervalEvictsNobodyAndOtherPartitionsFlow(Class<?> listener) throws SQLException {
        app.with("spring.kafka.consumer.properties[max.poll.interval.ms]", 8000)
                .with("spring.kafka.listener.poll-timeout", "1s");
        app.partitions(2).start(listener, Rebalances.class, OwnHandler.class);
        try (Connection owner = occupy("busy")) {
            app.sendTo(0, "busy");
            app.sendTo(0, "behind");
            for (long end = System.nanoTime() + 10_000_000_000L;
                    System.nanoTime() < end || app.script.count("busy") < 5; ) {
                assertThat(app.openCases()).isEmpty();
                String flowing = "flowing " + System.nanoTime();
                app.sendTo(1, flowing);
                eventually(() -> assertThat(app.ledger()).contains(flowing));
            }
            assertThat(app.topics.lag(app.name, app.name)).isGreaterThanOrEqualTo(2);
            owner.rollback();
        }

        assertThat(app.drained()).endsWith("busy", "behind");
        assertThat(app.context.getBean(Rebalances.class).assignments).hasValue(1);
    }

    static class WithRedis {
        @Bean
        LettuceConnectionFactory redis() {
            return new LettuceConnectionFactory(
                    Servers.redis().getHostString(), Servers.redis().getPort());
        }
    }

    @ParameterizedTest
    @CsvSource({"classic,true", "consumer,false"})
    void aCopyKeepsItsOffsetWhileAnotherConsumerHasTheKeyAndRunsWhenThatFails(String protocol, boolean redis) {
        app.with("spring.kafka.listener.concurrency", 2)
                .with("spring.kafka.consumer.properties[group.protocol]", protocol)
                .with("dedup.lock.type", redis ? "redis" : "none")
                .with("dedup.retry.tries", 1);
        app.partitions(2).start(Plain.class, WithRedis.class);
        MeterRegistry meters = new SimpleMeterRegistry();
        new DedupMetrics(app.context.getBean(Deduplicator.class)).bindTo(meters);
        var container = (ConcurrentMessageListenerContainer<?, ?>) app.context
                .getBean(KafkaListenerEndpointRegistry.class)
                .getListenerContainers()
                .iterator()
                .next();
        eventually(() -> assertThat(container.getContainers())
                .allMatch(child -> CollectionUtils.firstElement(new ArrayList<>(
                                requireNonNullElse(child.getAssignedPartitions(), List.<TopicPartition>of())))
                        != null));
        AtomicLong committedMeanwhile = new AtomicLong(-1);
        app.script.on("a", call -> {
            if (call == 1) {
                app.sendTo(1, "a");
                eventually(() -> assertThat(meters.get("dedup.deliveries")
                                .tag("outcome", "deferred")
                                .functionCounter()
                                .count())
                        .isPositive());
                committedMeanwhile.set(app.committed());
                throw new IOException("A fails");
            }
        });

        app.sendTo(0, "a");

        eventually(() -> assertThat(app.ledger()).isNotEmpty());
        assertThat(app.settled()).containsExactly("a");
        assertThat(committedMeanwhile).hasValue(0);
    }

    @Test
    void shuttingDownUnderAnExternalCallLeavesNoDoubt() throws Exception {
        CountDownLatch calling = new CountDownLatch(1);
        app.send("slow").with("spring.kafka.listener.auto-startup", false).start(External.class);
        MessageListenerContainer container = app.context
                .getBean(KafkaListenerEndpointRegistry.class)
                .getListenerContainers()
                .iterator()
                .next();
        HikariDataSource pool = (HikariDataSource) app.dataSource;
        app.script.on("slow", call -> {
            calling.countDown();
            // Spring stops waiting for this container after the time below, and then closes the pool.
            Thread.sleep(2000);
        });
        container.getContainerProperties().setShutdownTimeout(1);
        container.start();
        calling.await();

        container.stop();
        app.stop();
        pool.close();

        assertThat(app.db.jdbc().queryForList("SELECT state FROM dedup_inbox", String.class))
                .containsExactly("SUCCEEDED");
        assertThat(app.ledger()).containsExactly("slow");
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Grouped.class, External.class})
    void aShutdownStartsNothingOfTheBacklog(Class<?> listener) throws InterruptedException {
        CountDownLatch calling = new CountDownLatch(1);
        CountDownLatch closing = new CountDownLatch(1);
        app.script.on("first", call -> {
            calling.countDown();
            closing.await();
        });
        app.send("first", "second", "third").start(listener);
        app.context.addApplicationListener(event -> {
            if (event instanceof org.springframework.context.event.ContextClosedEvent) {
                closing.countDown();
            }
        });
        calling.await();

        app.stop();

        assertThat(app.script.calls).containsExactly("first");
        assertThat(app.start(listener).drained()).containsExactly("first", "second", "third");
    }

    @Test
    void aBusyKeyCatchesUpUnderItsTrafficOnceItsCaseIsReplayed() {
        app.script.fail("bad", 5);
        app.sendWithKey("busy", "bad").start(Plain.class).drained();
        AtomicInteger sent = new AtomicInteger();
        Runnable more = () -> app.send(IntStream.generate(sent::getAndIncrement)
                .limit(60)
                .mapToObj(n -> app.record(n % 3 == 0 ? "busy" : "k" + n, "" + n, "messageId", "" + n))
                .toList());
        IntStream.range(0, 15).forEach(i -> more.run());
        app.drained();

        app.operator().decide(app.openCases().get(0), Decision.REPLAY, "tester", "");
        eventually(() -> {
            more.run();
            assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case WHERE closed_ms IS NULL"))
                    .isZero();
        });

        assertThat(app.settled().stream()
                        .filter(entry -> !entry.equals("bad"))
                        .map(Integer::valueOf)
                        .filter(n -> n % 3 == 0)
                        .toList())
                .hasSize(sent.get() / 3)
                .isSorted();
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case"))
                .as("cases ever opened")
                .isEqualTo(301);
    }
}
