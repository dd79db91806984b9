package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Order;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import javax.sql.DataSource;
import org.springframework.context.annotation.Bean;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;

/** The ledger, through Hibernate. */
final class JpaLedger {
    private final EntityManager entities;

    @Entity
    @Table(name = "ledger")
    public static class Row {
        @Id
        long id;

        String customer = "";
        int cents;
    }

    JpaLedger(EntityManagerFactory factory) {
        entities = SharedEntityManagerCreator.createSharedEntityManager(factory);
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

    void book(Order order) {
        Row row = new Row();
        row.id = order.id();
        row.customer = order.customer();
        row.cents = order.cents();
        entities.persist(row);
    }
}
