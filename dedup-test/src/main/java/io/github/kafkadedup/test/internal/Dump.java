package io.github.kafkadedup.test.internal;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;

/** The rows of all tables in a database's own schema, as one snapshot shows them. */
public final class Dump {
    private final JdbcTemplate jdbc;
    private final TransactionTemplate transaction;
    private final boolean isPostgres;
    private final Map<String, List<Map<String, @Nullable Object>>> tables = new TreeMap<>();

    public Dump(DataSource dataSource) {
        jdbc = new JdbcTemplate(dataSource);
        transaction = new TransactionTemplate(new JdbcTransactionManager(dataSource));
        String product = requireNonNull(
                jdbc.execute((ConnectionCallback<String>) on -> on.getMetaData().getDatabaseProductName()));
        isPostgres = product.equals("PostgreSQL");
        String names = "SELECT table_name FROM information_schema.tables WHERE table_schema = "
                + (product.matches("MySQL|MariaDB") ? "DATABASE()" : "CURRENT_SCHEMA");
        TransactionTemplate snapshot = new TransactionTemplate(new JdbcTransactionManager(dataSource));
        snapshot.setIsolationLevel(TransactionDefinition.ISOLATION_REPEATABLE_READ);
        snapshot.executeWithoutResult(status -> jdbc.query(names, (row, n) -> row.getString(1))
                .forEach(table -> tables.put(table, jdbc.queryForList("SELECT * FROM " + table))));
    }

    /** Puts those rows in the place of all that the tables have now, at once. Nothing else may be writing. */
    public void restore() {
        transaction.executeWithoutResult(status -> tables.forEach((table, rows) -> {
            jdbc.update("DELETE FROM " + table);
            if (!rows.isEmpty()) {
                Set<String> columns = rows.get(0).keySet();
                jdbc.batchUpdate(
                        "INSERT INTO %s (%s) %s VALUES (?%s)"
                                .formatted(
                                        table,
                                        String.join(", ", columns),
                                        isPostgres ? "OVERRIDING SYSTEM VALUE" : "",
                                        ", ?".repeat(columns.size() - 1)),
                        rows.stream().map(row -> row.values().toArray()).toList());
            }
        }));
    }
}
