package io.github.kafkadedup.integrations;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.kafka.DedupKafkaAutoConfiguration;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.test.ListenerDrill;
import io.github.kafkadedup.test.RealServers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.session.ExecutorType;
import org.apache.ibatis.session.SqlSessionFactory;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jooq.DSLContext;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.mybatis.spring.SqlSessionTemplate;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.support.converter.RecordMessageConverter;
import org.springframework.kafka.support.converter.StringJacksonJsonMessageConverter;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.transaction.event.TransactionalEventListener;

/** Listeners in Kotlin, and listeners that write through jOOQ or MyBatis. The inbox is in a schema of its own. */
@SpringBootTest(
        classes = LibrariesTest.Application.class,
        properties = {
            "dedup.jdbc.schema=inbox",
            "dedup.retry.for=0s",
            // @RealServers must take the place of these too.
            "spring.datasource.hikari.jdbc-url=jdbc:of-production",
            "spring.kafka.consumer.properties.bootstrap.servers=of production"
        })
@RealServers
@Execution(ExecutionMode.SAME_THREAD)
@DirtiesContext // Modulith reads its table as it closes, so that must come before the servers end.
class LibrariesTest {
    @Autowired
    ApplicationContext context;

    @Autowired
    Topics topics;

    @Autowired
    TestDatabase database;

    @Autowired
    Operator operator;

    @EnableAutoConfiguration
    @Import({Payments.class, Writers.class, Announcer.class})
    static class Application {
        @Bean
        RecordMessageConverter converter() {
            return new StringJacksonJsonMessageConverter();
        }
    }

    interface Ledger {
        @Insert("INSERT INTO ledger (entry) VALUES (#{entry})")
        void add(String entry);
    }

    record Entry(String id) {}

    static class Writers {
        private final DSLContext jooq;
        private final Ledger myBatis;

        Writers(DSLContext jooq, SqlSessionFactory sessions, TestDatabase database) {
            database.createTable("ledger", "entry VARCHAR(40) NOT NULL");
            this.jooq = jooq;
            sessions.getConfiguration().addMapper(Ledger.class);
            // This executor keeps its statements back until the commit.
            myBatis = new SqlSessionTemplate(sessions, ExecutorType.BATCH).getMapper(Ledger.class);
        }

        @KafkaListener(id = "jooq", topics = "jooq")
        @Deduplicated(scope = "jooq", effects = TRANSACTIONAL)
        void withJooq(Entry entry) {
            jooq.insertInto(DSL.table("ledger"))
                    .set(DSL.field("entry"), entry.id())
                    .execute();
        }

        @KafkaListener(id = "jooq-steps", topics = "jooq-steps")
        @Deduplicated(scope = "jooq-steps", effects = STEPS)
        void withJooqsOwnTransaction(Entry entry) {
            Step.named("call").repeatable().run(key -> {});
            jooq.transaction(inner -> inner.dsl().execute("INSERT INTO ledger (entry) VALUES (?)", entry.id()));
        }

        @KafkaListener(id = "mybatis", topics = "mybatis")
        @Deduplicated(scope = "mybatis", effects = TRANSACTIONAL)
        void withMyBatis(Entry entry) {
            myBatis.add(entry.id());
        }

        @KafkaListener(id = "mybatis-steps", topics = "mybatis-steps")
        @Deduplicated(scope = "mybatis-steps", effects = STEPS)
        void withMyBatisBehindAStep(Entry entry) {
            Step.named("call").repeatable().run(key -> {});
            myBatis.add(entry.id());
        }
    }

    static class Announcer {
        static final List<Long> ROWS_SEEN = new CopyOnWriteArrayList<>();

        @Autowired
        ApplicationEventPublisher events;

        @Autowired
        TestDatabase database;

        @KafkaListener(id = "modulith", topics = "modulith")
        @Deduplicated(scope = "modulith", effects = TRANSACTIONAL)
        void announce(Entry entry) {
            events.publishEvent(entry);
        }

        @TransactionalEventListener
        void afterCommit(Entry entry) {
            Stream.of("event_publication", "inbox.dedup_hooks")
                    .forEach(table -> ROWS_SEEN.add(database.number("SELECT COUNT(*) FROM " + table)));
        }
    }

    @Test
    void anEventThatModulithKeepsIsNotWatchedTwice() {
        topics.send(entry("modulith", "1"));

        eventually(() -> assertThat(Announcer.ROWS_SEEN).containsExactly(1L, 0L));
    }

    private static ProducerRecord<byte[], byte[]> entry(String topic, String id) {
        return Topics.record(topic, id, "{\"id\": \"" + id + "\"}", "messageId", id);
    }

    private long rows(String id) {
        return database.number("SELECT COUNT(*) FROM ledger WHERE entry = ?", id);
    }

    private List<Case> cases(String scope) {
        return operator.cases(CaseFilter.open(scope), 0, 10);
    }

    @ParameterizedTest
    @ValueSource(strings = {"jooq", "jooq-steps", "mybatis", "mybatis-steps"})
    void theirWritesCommitWithTheInboxWhereverTheConnectionIsCut(String listener) {
        ListenerDrill.of(context, listener)
                .record(id -> entry(listener, id))
                .effect("row", this::rows)
                .run();
    }

    @ParameterizedTest
    @ValueSource(strings = {"jooq", "jooq-steps", "mybatis", "mybatis-steps"})
    void aWriteThatFailsIsNoSuccessEvenInTheMiddleOfAPoll(String listener) {
        List<String> ids = List.of("1", "2", "too long".repeat(10), "4", "5");

        topics.send(ids.stream().map(id -> entry(listener, listener + id)).toList());

        eventually(() -> assertThat(topics.lag(listener, listener)).isZero());
        assertThat(ids).map(id -> rows(listener + id)).containsExactly(1L, 1L, 0L, 1L, 1L);
        assertThat(cases(listener)).singleElement().matches(parked -> parked.reason() == Reason.FAILED);
    }

    @Test
    void aDataClassGivesTheKeyAndTheFingerprintAndComesBackAsAStepsResult() {
        Stream.of(
                        "\"cents\": 5, \"sentAt\": \"noon\"",
                        "\"cents\": 5, \"isGift\": false",
                        "\"cents\": 5, \"isGift\": true")
                .forEach(fields -> topics.send(Topics.record("kotlin", "7", "{\"orderId\": \"7\", " + fields + "}")));

        eventually(() -> assertThat(topics.lag("kotlin", "kotlin")).isZero());

        assertThat(context.getBean(Payments.class).getEffects())
                .containsExactly(
                        "charged", "failed", "Receipt(number=r-7, isDeclined=true, lines=[Line(cents=5, note=null)])");
        assertThat(cases("kotlin")).singleElement().matches(parked -> parked.reason() == Reason.CONFLICT);
    }

    @Test
    void aSuspendingListenerIsRefused() {
        new ApplicationContextRunner()
                .withUserConfiguration(DedupKafkaAutoConfiguration.class, Suspending.class)
                .run(started -> assertThat(started).getFailure().hasStackTraceContaining("it is asynchronous"));
    }
}
