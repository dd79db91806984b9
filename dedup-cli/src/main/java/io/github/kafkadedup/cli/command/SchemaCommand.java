package io.github.kafkadedup.cli.command;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Schema;
import java.sql.Connection;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "schema", description = "Prints the tables' DDL, or creates and migrates them.")
public final class SchemaCommand extends DatabaseCommand {
    @Parameters(
            arity = "0..1",
            paramLabel = "DATABASE",
            description = "postgresql, mysql, mariadb or h2. Default: that of --url.")
    private @Nullable String product;

    @Option(names = "--create", description = "Creates the tables in the database at --url, or brings them up to date.")
    private boolean create;

    @Option(
            names = "--after-version",
            paramLabel = "N",
            description = "Prints only what a database of this version lacks.")
    private int afterVersion;

    @Override
    public Integer call() throws SQLException {
        if (product != null && !create) {
            return printDdl(product);
        }
        if (!create) {
            try (HikariDataSource database = connect(urls().get(0));
                    Connection connection = database.getConnection()) {
                return printDdl(connection.getMetaData().getDatabaseProductName());
            }
        }
        for (String url : urls()) {
            create(url, urls().size() == 1 ? "" : " in " + address(url));
        }
        return Invocation.DONE;
    }

    private void create(String url, String where) throws SQLException {
        try (HikariDataSource database = connect(url)) {
            int before = Schema.version(database, schema());
            Schema.create(database, schema());
            int now = Schema.version(database, schema());
            print(
                    Views.fields("tables", "ready", "versionBefore", before, "version", now),
                    () -> terminal()
                            .line("The tables" + where + " are ready, at version " + now
                                    + (before == 0 || before == now ? "." : ", from version " + before + ".")),
                    true);
        }
    }

    private int printDdl(String database) {
        String ddl = Schema.ddl(database, afterVersion, schema());
        return print(Views.fields("ddl", ddl), () -> ddl.lines().forEach(terminal()::line), true);
    }
}
