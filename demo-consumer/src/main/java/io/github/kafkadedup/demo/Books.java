package io.github.kafkadedup.demo;

import java.time.Instant;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Repository;

/** The service's own tables. */
@Repository
class Books {
    private final JdbcClient jdbc;

    /** How often each step has happened for one order. */
    record Progress(long placed, long awarded, long charged, long confirmed) {}

    Books(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    void addOrder(Order order) {
        jdbc.sql(
                        "INSERT INTO web_order (reference, shop, order_id, customer, cents, sent) VALUES (?, ?, ?, ?, ?, FALSE)")
                .params(order.reference(), order.shop(), order.orderId(), order.customer(), order.cents())
                .update();
    }

    List<Order> unsentOrders() {
        return jdbc.sql("SELECT shop, order_id, customer, cents FROM web_order WHERE NOT sent LIMIT 100")
                .query((row, n) -> new Order(
                        row.getString(1),
                        row.getString(2),
                        row.getString(3),
                        row.getLong(4),
                        Instant.now().toString()))
                .list();
    }

    void markSent(Order order) {
        jdbc.sql("UPDATE web_order SET sent = TRUE WHERE reference = ?")
                .param(order.reference())
                .update();
    }

    void addPoints(Order order) {
        jdbc.sql("INSERT INTO points (reference, customer, points) VALUES (?, ?, ?)")
                .params(order.reference(), order.customer(), order.cents() / 100)
                .update();
    }

    void addReceipt(Order order, String receipt) {
        jdbc.sql("INSERT INTO receipt (reference, receipt, cents) VALUES (?, ?, ?)")
                .params(order.reference(), receipt, order.cents())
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
                       (SELECT COUNT(*) FROM receipt WHERE reference = :reference) AS charged,
                       (SELECT COUNT(*) FROM payment_notice WHERE reference = :reference) AS confirmed
                """).param("reference", reference).query(Progress.class).single();
    }
}
