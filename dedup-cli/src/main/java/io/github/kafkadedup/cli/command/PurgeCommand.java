package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.ScopeInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "purge",
        description = "Deletes what is older than each scope's retention, as the application does by itself.")
public final class PurgeCommand extends InboxCommand {
    @Option(names = "--scope", description = "Only this scope.")
    private @Nullable String scope;

    @Override
    int run(Operator operator) {
        List<Map<String, @Nullable Object>> rows = new ArrayList<>();
        for (ScopeInfo each : scope == null ? operator.scopes() : List.of(operator.scope(scope))) {
            Operator.Purged purged = operator.purge(
                    each.name(),
                    soFar -> terminal().progress(() -> each.name() + ": " + soFar.rows() + " rows so far"));
            rows.add(Views.fields("scope", each.name(), "rows", purged.rows(), "closedCases", purged.cases()));
        }
        return print(rows, () -> terminal().table(rows, "scope", "rows", "closedCases"), true);
    }

    @Override
    @Nullable
    String scope() {
        return scope;
    }
}
