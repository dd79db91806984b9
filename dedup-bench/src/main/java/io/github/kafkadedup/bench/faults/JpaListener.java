package io.github.kafkadedup.bench.faults;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.kafka.Deduplicated;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.PersistenceContext;
import jakarta.persistence.Table;
import java.util.List;
import javax.sql.DataSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;

/** Writes its rows through Hibernate. In a process that has it, all other listeners run under JPA's transaction manager too. */
@SuppressWarnings("NullAway.Init") // Spring fills the field.
class JpaListener extends CampaignListeners.Booking {
    @PersistenceContext
    EntityManager entities;

    @Entity
    @Table(name = "persisted")
    public static class Row {
        @Id
        @GeneratedValue(strategy = GenerationType.IDENTITY)
        long seq;

        long id;
    }

    @Bean
    static LocalContainerEntityManagerFactoryBean entityManagerFactory(DataSource dataSource) {
        var factory = new LocalContainerEntityManagerFactoryBean();
        factory.setDataSource(dataSource);
        factory.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
        factory.setManagedTypes(PersistenceManagedTypes.of(Row.class.getName()));
        return factory;
    }

    @Bean
    static JpaTransactionManager transactionManager(EntityManagerFactory factory) {
        return new JpaTransactionManager(factory);
    }

    @KafkaListener(id = "persisted", topics = "persisted")
    @Deduplicated(scope = "persisted", tenant = CampaignListeners.TENANT, effects = TRANSACTIONAL)
    void on(Order order) {
        book(Lane.PERSISTED, List.of(order));
    }

    @Override
    void write(Lane lane, List<Order> orders) {
        for (Order order : orders) {
            Row row = new Row();
            row.id = order.id();
            entities.persist(row);
        }
    }
}
