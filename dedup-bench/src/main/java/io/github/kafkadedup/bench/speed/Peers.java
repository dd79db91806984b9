package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Order;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.camel.processor.idempotent.jdbc.JdbcMessageIdRepository;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;
import org.springframework.context.annotation.Import;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.integration.jdbc.metadata.JdbcMetadataStore;
import org.springframework.kafka.annotation.KafkaListener;

/** The other ways to do the job. Each is called directly, without its framework's routing, and has a primary key. */
final class Peers {
    private Peers() {}

    static String idColumn(boolean postgres) {
        return "id VARCHAR(36) " + (postgres ? "COLLATE \"C\"" : "COLLATE ascii_bin") + " PRIMARY KEY";
    }

    static String claim(boolean postgres) {
        return postgres ? "INSERT INTO inbox VALUES (?) ON CONFLICT DO NOTHING" : "INSERT IGNORE INTO inbox VALUES (?)";
    }

    static class Unprotected extends Ledger {
        @KafkaListener(topics = "orders")
        void on(ConsumerRecord<String, Order> record) {
            book(record.value());
        }
    }

    abstract static class OwnTable extends Ledger {
        @Override
        void prepare() {
            jdbc.execute("CREATE TABLE inbox (" + idColumn(postgres) + ")");
        }

        void once(ConsumerRecord<?, ?> record, Runnable effect) {
            transaction.executeWithoutResult(status -> {
                if (jdbc.update(claim(postgres), Order.messageId(record)) == 1) {
                    effect.run();
                }
            });
        }
    }

    static class HandWritten extends OwnTable {
        @KafkaListener(topics = "orders")
        void on(ConsumerRecord<String, Order> record) {
            once(record, () -> book(record.value()));
        }
    }

    static class HandWrittenAnyPayload extends OwnTable {
        @KafkaListener(topics = "orders")
        void on(ConsumerRecord<String, Object> record) {
            once(record, () -> book(Payloads.order(record.value())));
        }
    }

    @Import(JpaLedger.class)
    static class HandWrittenJpa extends OwnTable {
        private final JpaLedger ledger;

        HandWrittenJpa(JpaLedger ledger) {
            this.ledger = ledger;
        }

        @KafkaListener(topics = "orders")
        void on(ConsumerRecord<String, Order> record) {
            once(record, () -> ledger.book(record.value()));
        }
    }

    static class HandWrittenBatch extends OwnTable {
        @KafkaListener(topics = "orders", batch = "true")
        void on(List<ConsumerRecord<String, Order>> records) {
            String[] ids = records.stream().map(Order::messageId).toArray(String[]::new);
            transaction.executeWithoutResult(status -> {
                Set<@Nullable String> fresh = new HashSet<>(
                        postgres
                                ? jdbc.queryForList(
                                        "INSERT INTO inbox SELECT unnest(?) ON CONFLICT DO NOTHING RETURNING id",
                                        String.class,
                                        (Object) ids)
                                : jdbc.queryForList(
                                        "INSERT IGNORE INTO inbox VALUES (?)" + ",(?)".repeat(ids.length - 1)
                                                + " RETURNING id",
                                        String.class,
                                        (Object[]) ids));
                if (!fresh.isEmpty()) {
                    book(records.stream()
                            .filter(record -> fresh.remove(Order.messageId(record)))
                            .toList());
                }
            });
        }
    }

    @SuppressWarnings("NullAway.Init")
    static class Camel extends Ledger {
        private JdbcMessageIdRepository repository;

        @Override
        void prepare() {
            repository = new JdbcMessageIdRepository(jdbc.getDataSource(), transaction, "orders");
            repository.start();
        }

        @KafkaListener(topics = "orders")
        void on(ConsumerRecord<String, Order> record) {
            transaction.executeWithoutResult(status -> {
                if (repository.add(Order.messageId(record))) {
                    book(record.value());
                }
            });
        }
    }

    @SuppressWarnings("NullAway.Init")
    static class SpringIntegration extends Ledger {
        private JdbcMetadataStore store;

        @Override
        void prepare() {
            jdbc.execute("""
                    CREATE TABLE INT_METADATA_STORE (METADATA_KEY VARCHAR(255) NOT NULL, METADATA_VALUE VARCHAR(4000),
                        REGION VARCHAR(100) NOT NULL, PRIMARY KEY (METADATA_KEY, REGION))""");
            store = new JdbcMetadataStore(jdbc);
            store.afterPropertiesSet();
        }

        @KafkaListener(topics = "orders")
        void on(ConsumerRecord<String, Order> record) {
            transaction.executeWithoutResult(status -> {
                if (store.putIfAbsent(Order.messageId(record), "1") == null) {
                    book(record.value());
                }
            });
        }
    }

    /** One statement that commits by itself. A crash between SETNX and that statement loses the record. */
    static class SetNx extends Ledger {
        private final StringRedisTemplate redis;

        SetNx(LettuceConnectionFactory connections) {
            redis = new StringRedisTemplate(connections);
        }

        @Override
        void prepare() {
            jdbc.execute("CREATE UNIQUE INDEX ledger_id ON ledger (id)");
        }

        @KafkaListener(topics = "orders")
        void on(ConsumerRecord<String, Order> record) {
            if (Boolean.TRUE.equals(
                    redis.opsForValue().setIfAbsent(Order.messageId(record), "1", Duration.ofDays(7)))) {
                book(record.value());
            }
        }
    }
}
