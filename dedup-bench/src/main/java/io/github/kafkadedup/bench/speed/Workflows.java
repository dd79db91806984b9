package io.github.kafkadedup.bench.speed;

import static java.util.Objects.requireNonNull;

import dev.dbos.transact.DBOS;
import dev.dbos.transact.config.DBOSConfig;
import dev.dbos.transact.context.WorkflowOptions;
import dev.dbos.transact.txstep.JdbcStepFactory;
import dev.dbos.transact.workflow.Workflow;
import io.github.kafkadedup.bench.stage.Order;
import java.sql.SQLException;
import java.util.Locale;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Assertions;
import org.springframework.kafka.annotation.KafkaListener;

/** The listener with two steps, on DBOS. The workflow is called on the listener's thread, which is its quickest way. */
final class Workflows {
    private Workflows() {}

    /** Public for DBOS's proxy. */
    public interface Fulfilment {
        void fulfil(Order order) throws SQLException;
    }

    @SuppressWarnings("NullAway.Init")
    abstract static class OnDbos extends Ledger implements AutoCloseable {
        JdbcStepFactory transactions;
        DBOS dbos;
        private Fulfilment workflow;

        /** Public for DBOS's reflection. */
        public final class Steps implements Fulfilment {
            @Override
            @Workflow
            public void fulfil(Order order) throws SQLException {
                runSteps(order);
                writeRow(order);
            }
        }

        void runSteps(Order order) {
            dbos.runStep(() -> charge(order), "charge");
            dbos.runStep(() -> {}, "mail");
        }

        abstract void writeRow(Order order) throws SQLException;

        @Override
        @SuppressWarnings("removal") // Its admin server must stay off.
        void prepare() {
            DataSource dataSource = requireNonNull(jdbc.getDataSource());
            dbos = new DBOS(DBOSConfig.defaults("bench")
                    .withAppVersion("1")
                    .withDataSource(dataSource)
                    // Contenders share a database, and one must not find another's workflows done.
                    .withDatabaseSchema("dbos_" + getClass().getSimpleName().toLowerCase(Locale.ROOT))
                    .withAdminServer(false));
            transactions = new JdbcStepFactory(dbos, dataSource);
            workflow = dbos.registerProxy(Fulfilment.class, new Steps());
            dbos.launch();
        }

        @KafkaListener(topics = "orders")
        void on(ConsumerRecord<String, Order> record) throws SQLException {
            try (var unused = new WorkflowOptions(Order.messageId(record)).setContext()) {
                workflow.fulfil(record.value());
            }
        }

        @Override
        public void close() {
            dbos.close();
        }
    }

    /** The row is written once, as ours is. */
    static class RowInAStep extends OnDbos {
        @Override
        void writeRow(Order order) throws SQLException {
            transactions.txStep(
                    connection -> {
                        book(connection, order);
                    },
                    "book");
        }
    }

    /** One slow step, for many records at a time and in no order. An offset does not wait for its workflow. */
    static class SideBySide extends RowInAStep {
        private final Semaphore places = new Semaphore(2 * ParallelBench.AT_A_TIME);
        private final ExecutorService threads = Executors.newFixedThreadPool(ParallelBench.AT_A_TIME);

        @Override
        void runSteps(Order order) {
            dbos.runStep(() -> SlowCall.make(order), "charge");
        }

        @Override
        void on(ConsumerRecord<String, Order> record) {
            places.acquireUninterruptibly();
            threads.execute(() -> {
                Assertions.assertDoesNotThrow(() -> super.on(record));
                places.release();
            });
        }

        @Override
        public void close() {
            threads.shutdownNow();
            super.close();
        }
    }

    /** A crash after the row would write it twice. */
    static class BareRow extends OnDbos {
        @Override
        void writeRow(Order order) {
            book(order);
        }
    }
}
