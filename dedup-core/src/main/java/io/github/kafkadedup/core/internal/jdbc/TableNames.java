package io.github.kafkadedup.core.internal.jdbc;

import io.github.kafkadedup.core.spi.content.Text;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * Puts the schema in front of the library's tables, which its SQL names without one. So work that changes its
 * connection's search path or database does not take the library's statements along.
 */
public final class TableNames {
    // A name in front of a dot belongs to a column, and one in front of a quote is text. Neither takes a schema.
    private static final Pattern TABLE = Pattern.compile(
            "\\bdedup_(scope|scope_event|inbox|lease|case|case_event|topic|tombstone|run|outbox|relay|refusal|step|instance|schema|hooks|sending|fixed_retention|timeline|progress|suspect|postponed|passed|stamp|move)\\b(?![.'])");

    private final Dialect dialect;
    private final @Nullable String schema;
    private final Function<String, @Nullable String> schemaOfTable;

    /** Takes null, or the empty text, to leave the names bare. */
    public TableNames(Dialect dialect, @Nullable String given) {
        this(dialect, given, table -> null);
    }

    /** Takes where each table is, unless a schema is given. */
    TableNames(Dialect dialect, @Nullable String given, Function<String, @Nullable String> found) {
        String name = given == null || given.isBlank() ? null : given.strip();
        Assert.isTrue(
                name == null || name.matches("[\\p{L}\\p{N}_-]{1,63}"),
                () -> "'" + Text.line(String.valueOf(given), 80)
                        + "' is no name for the tables' schema. Use up to 63 letters, digits, underscores and hyphens, without quotes");
        this.dialect = dialect;
        this.schema = name;
        this.schemaOfTable = name == null ? found : table -> dialect.storedName(name);
    }

    /** Returns the schema that was given. */
    @Nullable
    String schema() {
        return schema;
    }

    public String qualify(String sql) {
        return TABLE.matcher(
                        schema == null
                                ? sql
                                : sql.replace("table_schema = DATABASE()", "table_schema = '" + schema + "'"))
                .replaceAll(table -> {
                    String name = schemaOfTable.apply(table.group());
                    return name == null ? "$0" : Matcher.quoteReplacement(dialect.quote(name)) + ".$0";
                });
    }

    /** Returns the statement that makes the schema, or the empty text if there is none to make. */
    public String createSchema() {
        return schema == null ? "" : "CREATE SCHEMA IF NOT EXISTS " + dialect.quote(dialect.storedName(schema));
    }
}
