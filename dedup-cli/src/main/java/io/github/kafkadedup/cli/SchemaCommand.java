package io.github.kafkadedup.cli;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Schema;
import java.sql.Connection;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "schema", description = "Prints the tables' DDL, or creates them.")
final class SchemaCommand extends InboxCommand {
    @Parameters(
            arity = "0..1",
            paramLabel = "DATABASE",
            description = "postgresql, mysql, mariadb or h2. Default: that of --url.")
    private @Nullable String product;

    @Option(names = "--create", description = "Creates the missing tables in the database at --url.")
    private boolean create;

    @Override
    public Integer call() throws SQLException {
        if (product != null && !create) {
            return printDdl(product);
        }
        try (HikariDataSource database = connect();
                Connection connection = database.getConnection()) {
            if (!create) {
                return printDdl(connection.getMetaData().getDatabaseProductName());
            }
            Schema.create(database);
            return run(new Operator(database));
        }
    }

    private int printDdl(String database) {
        String ddl = Schema.ddl(database);
        return print(Views.fields("ddl", ddl), () -> ddl.lines().forEach(terminal()::line), true);
    }

    @Override
    int run(Operator operator) {
        return print(Views.fields("tables", "ready"), () -> terminal().line("The tables are ready."), true);
    }
}
