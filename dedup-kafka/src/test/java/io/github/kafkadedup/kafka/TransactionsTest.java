package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.Id;
import jakarta.persistence.PersistenceContext;
import jakarta.persistence.Table;
import java.io.IOException;
import java.util.List;
import java.util.UUID;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionAspectSupport;

class TransactionsTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    static class Serializing extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Transactional(isolation = Isolation.SERIALIZABLE)
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) throws Exception {
            script.book(value + " " + script.jdbc.queryForObject("SHOW transaction_isolation", String.class));
            if (value.equals("marked")) {
                TransactionAspectSupport.currentTransactionStatus().setRollbackOnly();
            }
            // On its own, @Transactional would commit this.
            if (value.equals("checked")) {
                throw new IOException();
            }
        }
    }

    @Test
    void businessRowsAndSuccessExistTogetherUnderTheListenersOwnTransactional() {
        app.send("marked", "checked", "fine").start(Serializing.class);

        assertThat(app.drained()).containsExactly("fine serializable");
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.FAILED);
    }

    @Entity
    @Table(name = "ledger")
    public static class Entry {
        @Id
        long seq;

        String entry;
    }

    static class Jpa {
        Class<?> entity() {
            return Entry.class;
        }

        @Bean
        LocalContainerEntityManagerFactoryBean entityManagerFactory(DataSource dataSource) {
            var factory = new LocalContainerEntityManagerFactoryBean();
            factory.setDataSource(dataSource);
            factory.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
            factory.setManagedTypes(PersistenceManagedTypes.of(entity().getName()));
            return factory;
        }

        @Bean
        JpaTransactionManager transactionManager(EntityManagerFactory factory) {
            return new JpaTransactionManager(factory);
        }
    }

    static class Persisting {
        @PersistenceContext
        EntityManager entities;

        @KafkaListener(topics = "${topic}", batch = "true")
        @Transactional
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(List<ConsumerRecord<String, String>> records) {
            for (ConsumerRecord<String, String> record : records) {
                Entry entry = new Entry();
                entry.seq = record.offset();
                entry.entry = record.value().equals("null") ? null : record.value();
                entities.persist(entry);
            }
        }
    }

    @Test
    void aJpaFlushThatFailsAtCommitTakesOnlyItsOwnRecordsSuccessWithIt() {
        app.send("a", "null", "b", "a").start(Persisting.class, Jpa.class);

        assertThat(app.drained()).containsExactly("a", "b");
        assertThat(app.db.jdbc().queryForList("SELECT CONCAT(key_label, ' ', state) FROM dedup_inbox", String.class))
                .containsExactlyInAnyOrder("a SUCCEEDED", "null FAILED", "b SUCCEEDED");
    }

    static class SecondDatabase {
        @Bean
        DataSource reports() {
            return new DriverManagerDataSource("jdbc:h2:mem:" + UUID.randomUUID());
        }

        @Bean
        JdbcTransactionManager reportsManager(@Qualifier("reports") DataSource reports) {
            return new JdbcTransactionManager(reports);
        }
    }

    static class FirstManager {
        @Bean
        JdbcTransactionManager mainManager(@Qualifier("dataSource") DataSource main) {
            return new JdbcTransactionManager(main);
        }
    }

    static class OnReports extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Transactional("reportsManager")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Test
    void withTwoDataSourcesTheInboxMustBeNamedAndShareTheListenersTransaction() {
        assertThatThrownBy(() -> app.start(Plain.class, SecondDatabase.class))
                .hasStackTraceContaining("Set dedup.jdbc.data-source");
        app.with("dedup.jdbc.data-source", "dataSource");
        assertThatThrownBy(() -> app.start(Plain.class, SecondDatabase.class))
                .hasStackTraceContaining("use different data sources");
        assertThatThrownBy(() -> app.start(OnReports.class, SecondDatabase.class, FirstManager.class))
                .hasMessageContainingAll("OnReports.on", "different transaction managers");
        app.script.fail("a", 1);

        app.send("a", "a").start(Plain.class, SecondDatabase.class, FirstManager.class);

        assertThat(app.drained()).containsExactly("a");
    }
}
