package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.test.TestDatabase;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionTemplate;

/** The one effect that every contender has. */
@SuppressWarnings("NullAway.Init") // Spring fills the fields.
abstract class Ledger {
    static final String INSERT = "INSERT INTO ledger (id, customer, cents) VALUES (?, ?, ?)";

    @Autowired
    JdbcTemplate jdbc;

    @Autowired
    TransactionTemplate transaction;

    @Value("${postgres}")
    boolean postgres;

    static void createTable(TestDatabase db) {
        db.jdbc()
                .execute(
                        "CREATE TABLE IF NOT EXISTS ledger (id BIGINT NOT NULL, customer VARCHAR(40) NOT NULL, cents INT NOT NULL)");
    }

    /** Creates what the contender needs beside the ledger. */
    void prepare() {}

    /** Stands for an outside call that takes no time. */
    static String charge(Order order) {
        return "receipt-" + order.id();
    }

    void book(Order order) {
        book(jdbc, order);
    }

    static void book(JdbcTemplate jdbc, Order order) {
        jdbc.update(INSERT, order.id(), order.customer(), order.cents());
    }

    static void book(Connection connection, Order order) throws SQLException {
        try (PreparedStatement insert = connection.prepareStatement(INSERT)) {
            insert.setLong(1, order.id());
            insert.setString(2, order.customer());
            insert.setInt(3, order.cents());
            insert.execute();
        }
    }

    void book(List<ConsumerRecord<String, Order>> records) {
        jdbc.batchUpdate(
                INSERT,
                records.stream()
                        .map(ConsumerRecord::value)
                        .map(order -> new Object[] {order.id(), order.customer(), order.cents()})
                        .toList());
    }
}
