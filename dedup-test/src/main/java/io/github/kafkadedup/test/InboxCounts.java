package io.github.kafkadedup.test;

import static java.util.Objects.requireNonNull;

import java.sql.DatabaseMetaData;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import javax.sql.DataSource;
import org.springframework.jdbc.BadSqlGrammarException;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;

/** Counts rows in the inbox, in whichever of an application's data sources has it. An empty schema is the connection's own. */
record InboxCounts(List<? extends DataSource> dataSources, String schema) {
    long openCases(String condition) {
        return count("dedup_case WHERE closed_ms IS NULL AND " + condition);
    }

    long storedSends() {
        return count("dedup_outbox");
    }

    private long count(String rows) {
        List<RuntimeException> refusals = new ArrayList<>();
        for (DataSource source : dataSources) {
            try {
                JdbcTemplate jdbc = new JdbcTemplate(source);
                return requireNonNull(jdbc.queryForObject("SELECT COUNT(*) FROM " + inSchema(jdbc) + rows, Long.class));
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
