package io.github.kafkadedup.test;

import static java.util.Objects.requireNonNull;

import java.sql.DatabaseMetaData;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import javax.sql.DataSource;
import org.springframework.jdbc.BadSqlGrammarException;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** What the drill reads and changes in the inbox, in whichever of an application's data sources has it. An empty schema is the connection's own. */
record DrilledInbox(List<? extends DataSource> dataSources, String schema) {
    long openCases(String condition) {
        return count("dedup_case WHERE closed_ms IS NULL AND " + condition);
    }

    long storedSends() {
        return count("dedup_outbox");
    }

    long pendingHooks() {
        return count("dedup_hooks");
    }

    long lastCase() {
        return inInbox(jdbc -> requireNonNull(
                jdbc.queryForObject("SELECT COALESCE(MAX(id), 0) FROM " + inSchema(jdbc) + "dedup_case", Long.class)));
    }

    List<String> errorsOfOpenCasesAfter(long id) {
        return inInbox(jdbc -> jdbc.query(
                "SELECT error FROM " + inSchema(jdbc) + "dedup_case WHERE closed_ms IS NULL AND id > ? ORDER BY id",
                (row, n) -> row.getString(1),
                id));
    }

    /** Spares the wait for the lease of hooks that a crash has cut off. */
    void giveUpOnHooks() {
        update("dedup_hooks SET lease_ms = 0");
    }

    /** A trial's case would hold the next trial's record, if the two have one Kafka key or none. */
    void letRecordsPassCasesAfter(long id) {
        update("dedup_case SET order_hash = NULL WHERE closed_ms IS NULL AND id > " + id);
    }

    private void update(String change) {
        var unused = inInbox(
                jdbc -> new TransactionTemplate(new JdbcTransactionManager(requireNonNull(jdbc.getDataSource())))
                        .execute(status -> jdbc.update("UPDATE " + inSchema(jdbc) + change)));
    }

    private long count(String rows) {
        return inInbox(jdbc ->
                requireNonNull(jdbc.queryForObject("SELECT COUNT(*) FROM " + inSchema(jdbc) + rows, Long.class)));
    }

    private <T> T inInbox(Function<JdbcTemplate, T> statement) {
        List<RuntimeException> refusals = new ArrayList<>();
        for (DataSource source : dataSources) {
            try {
                return statement.apply(new JdbcTemplate(source));
            } catch (BadSqlGrammarException notTheInbox) {
                refusals.add(notTheInbox);
            }
        }
        throw new IllegalStateException("No data source has the inbox", refusals.get(0));
    }

    private String inSchema(JdbcTemplate jdbc) {
        return schema.isEmpty()
                ? ""
                : requireNonNull(jdbc.execute((ConnectionCallback<String>) connection -> {
                    DatabaseMetaData database = connection.getMetaData();
                    String quote = database.getIdentifierQuoteString();
                    return quote + (database.storesUpperCaseIdentifiers() ? schema.toUpperCase(Locale.ROOT) : schema)
                            + quote + ".";
                }));
    }
}
