package io.github.kafkadedup.demo;

import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Repository;

/** The service's own tables. */
@Repository
class Books {
    private final JdbcClient jdbc;

    /** How many rows each table has for one order. */
    record Progress(long placed, long booked, long declined, long awarded, long confirmed) {}

    Books(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    void addOrder(Order order) {
        jdbc.sql("INSERT INTO web_order (reference, shop, order_id, customer, cents) VALUES (?, ?, ?, ?, ?)")
                .params(order.reference(), order.shop(), order.orderId(), order.customer(), order.cents())
                .update();
    }

    void addDecline(Order order) {
        jdbc.sql("INSERT INTO decline (reference) VALUES (?)")
                .param(order.reference())
                .update();
    }

    void addPoints(Order order) {
        jdbc.sql("INSERT INTO points (reference, customer, points) VALUES (?, ?, ?)")
                .params(order.reference(), order.customer(), order.cents() / 100)
                .update();
    }

    void addReceipt(Order order, Receipt receipt) {
        jdbc.sql("INSERT INTO receipt (reference, receipt, cents) VALUES (?, ?, ?)")
                .params(order.reference(), receipt.number(), order.cents())
                .update();
    }

    void addNotice(String reference, String serial) {
        jdbc.sql("INSERT INTO payment_notice (reference, serial_number) VALUES (?, ?)")
                .params(reference, serial)
                .update();
    }

    Progress progress(String reference) {
        return jdbc.sql("""
                SELECT (SELECT COUNT(*) FROM web_order WHERE reference = :reference) AS placed,
                       (SELECT COUNT(*) FROM points WHERE reference = :reference) AS awarded,
                       (SELECT COUNT(*) FROM receipt WHERE reference = :reference) AS booked,
                       (SELECT COUNT(*) FROM decline WHERE reference = :reference) AS declined,
                       (SELECT COUNT(*) FROM payment_notice WHERE reference = :reference) AS confirmed
                """).param("reference", reference).query(Progress.class).single();
    }
}
