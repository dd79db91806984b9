package outside;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Deduplicated;
import java.net.SocketTimeoutException;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.stereotype.Component;

/** Each listener meets a lost connection once, and a record that fails until it is replayed or retried. */
@Component
class Listeners {
    static final Set<String> THREADS = ConcurrentHashMap.newKeySet();
    static volatile boolean mended;

    private final JdbcTemplate jdbc;
    private final Set<String> met = ConcurrentHashMap.newKeySet();

    Listeners(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    private void book(String listener, String entry) throws SQLException {
        THREADS.add(Thread.currentThread().getClass().getSimpleName());
        jdbc.update("INSERT INTO ledger VALUES (?, ?)", listener, entry);
        if (entry.contains("deferred") && met.add(listener)) {
            throw new SQLException("connection lost", "08006");
        }
        if (entry.contains("failing") && !mended && (!listener.equals("retried") || met.add(entry))) {
            throw new IllegalStateException("failing");
        }
    }

    @KafkaListener(id = "single", topics = "orders")
    @Deduplicated(scope = "single", effects = TRANSACTIONAL)
    void single(String order) throws SQLException {
        book("single", order);
    }

    @KafkaListener(id = "grouped", topics = "orders")
    @Deduplicated(scope = "grouped", effects = TRANSACTIONAL, groupCommit = true)
    void grouped(String order) throws SQLException {
        book("grouped", order);
    }

    @KafkaListener(id = "batch", topics = "orders", batch = "true")
    @Deduplicated(
            scope = "batch",
            effects = TRANSACTIONAL,
            businessKey = {"#header('messageId')", "id"})
    void batch(List<String> orders) throws SQLException {
        for (String order : orders) {
            book("batch", order);
        }
    }

    @KafkaListener(id = "inTransaction", topics = "orders", containerFactory = "transactional")
    @Deduplicated(scope = "inTransaction", effects = TRANSACTIONAL)
    void inTransaction(String order) throws SQLException {
        book("inTransaction", order);
    }

    @RetryableTopic(attempts = "2")
    @KafkaListener(id = "retried", topics = "orders")
    @Deduplicated(scope = "retried", effects = TRANSACTIONAL)
    void retried(String order) throws SQLException {
        book("retried", order);
    }

    @KafkaListener(id = "charge", topics = "orders")
    @Deduplicated(scope = "charge", effects = EXTERNAL, businessKey = "id", reconciler = "ask")
    void charge(String order) throws SocketTimeoutException {
        if (Delivery.current().attempt() == 1 && order.contains("failing")) {
            throw new SocketTimeoutException();
        }
        ask(order);
    }

    Verdict ask(String order) {
        jdbc.update("INSERT INTO ledger VALUES ('charge', ?)", order);
        return Verdict.happened();
    }
}
