package io.github.kafkadedup.cli.command;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.cli.view.Databases;
import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Operator;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** A command that needs the tables to be there, and up to date. Given several databases, it runs in each that answers. */
abstract class InboxCommand extends DatabaseCommand {
    @Option(
            names = "--database",
            paramLabel = "NAME",
            description = "Only this of several databases. The main one is called main.")
    private @Nullable String database;

    private final Queue<HikariDataSource> pools = new ConcurrentLinkedQueue<>();
    private @Nullable Consumer<Object> partOfJson;

    abstract int run(Operator operator) throws Exception;

    /** Returns the scope that the command is about, if it names one. */
    abstract @Nullable String scope();

    /** Tells whether it names what has a number of its own in each database. */
    boolean needsOneDatabase() {
        return false;
    }

    /** Returns its exit code, from those of the databases. */
    int exitCode(List<Integer> ofEach) {
        return Collections.max(ofEach);
    }

    @Override
    public final Integer call() throws Exception {
        try {
            Map<String, Callable<Operator>> ways = new LinkedHashMap<>();
            urls().forEach(url -> ways.put(address(url), () -> open(url)));
            return run(ways.size() == 1 ? Databases.of(open(urls().get(0))) : new Databases(ways));
        } finally {
            pools.forEach(HikariDataSource::close);
        }
    }

    private Operator open(String url) throws SQLException {
        HikariDataSource pool = connect(url);
        try {
            Operator operator = new Operator(pool, schema());
            pools.add(pool);
            return operator;
        } catch (RuntimeException e) {
            pool.close();
            throw e;
        }
    }

    int run(Databases databases) throws Exception {
        if (database != null || !databases.areSeveral() || needsOneDatabase()) {
            return run(databases.get(database));
        }
        Databases.Answers answers = databases.open();
        Map<String, Object> results = new LinkedHashMap<>();
        Map<String, String> missing = new LinkedHashMap<>(answers.missing());
        List<Integer> codes = new ArrayList<>();
        for (Databases.Named each : withTheScope(answers)) {
            partOfJson = result -> results.put(each.name(), result);

            try {
                if (!json) {
                    terminal().line("== Database " + each.name());
                }
                codes.add(run(each.operator()));
            } catch (InboxException e) {
                missing.put(each.name(), String.valueOf(e.getMessage()));
            }
        }
        if (json) {
            terminal().json(Views.fields("databases", results, "missing", missing));
        }
        missing.forEach((name, why) -> terminal().note("MISSING: " + name + ". " + why));
        return missing.isEmpty() ? exitCode(codes) : Invocation.NO_ANSWER;
    }

    /** If none has it, the first says so. */
    private List<Databases.Named> withTheScope(Databases.Answers answers) {
        List<Databases.Named> some = answers.databases().stream()
                .filter(each -> scope() == null
                        || each.operator().scopes().stream()
                                .anyMatch(known -> known.name().equals(scope())))
                .toList();
        return some.isEmpty() && answers.missing().isEmpty()
                ? answers.databases().subList(0, 1)
                : some;
    }

    @Override
    final int print(Object forScripts, Runnable forPeople, boolean done) {
        if (!json || partOfJson == null) {
            return super.print(forScripts, forPeople, done);
        }
        partOfJson.accept(forScripts);
        return done ? Invocation.DONE : Invocation.NOT_DONE;
    }
}
