package io.github.kafkadedup.core.internal.jdbc;

import io.github.kafkadedup.core.key.Text;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** Puts the schema in front of the library's tables, which its SQL names without one. */
public final class TableNames {
    // A name in front of a dot belongs to a column, and needs no schema.
    private static final Pattern TABLE = Pattern.compile(
            "\\bdedup_(scope|scope_event|inbox|lease|case|case_event|topic|tombstone|run|outbox|relay|refusal|step|instance|schema)\\b(?!\\.)");

    private final @Nullable String schema;
    private final String quoted;

    /** Takes null, or the empty text, for the connection's own schema. */
    public TableNames(Dialect dialect, @Nullable String given) {
        schema = given == null || given.isBlank() ? null : given.strip();
        Assert.isTrue(
                schema == null || schema.matches("[\\p{L}\\p{N}_-]{1,63}"),
                () -> "'" + Text.line(String.valueOf(given), 80)
                        + "' is no name for the tables' schema. Use up to 63 letters, digits, underscores and hyphens, without quotes");
        quoted = schema == null ? "" : dialect.quote(schema);
    }

    @Nullable
    String schema() {
        return schema;
    }

    public String qualify(String sql) {
        return schema == null ? sql : TABLE.matcher(sql).replaceAll(quoted + ".$0");
    }

    /** Returns the statement that makes the schema, or the empty text if there is none to make. */
    public String createSchema() {
        return schema == null ? "" : "CREATE SCHEMA IF NOT EXISTS " + quoted;
    }
}
