package io.github.kafkadedup.cli.command;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Operator;

/** A command that needs the tables to be there, and up to date. */
abstract class InboxCommand extends DatabaseCommand {
    abstract int run(Operator operator) throws Exception;

    @Override
    public final Integer call() throws Exception {
        try (HikariDataSource database = connect()) {
            return run(new Operator(database, schema()));
        }
    }
}
