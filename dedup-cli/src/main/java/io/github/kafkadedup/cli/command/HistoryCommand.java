package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Operator;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "history",
        description = "Lists a scope's erasures, resets, moves, losses and key changes, the latest first.")
@SuppressWarnings("NullAway.Init")
public final class HistoryCommand extends InboxCommand {
    @Option(names = "--scope", required = true, description = "The scope.")
    private String scope;

    @Override
    int run(Operator operator) {
        var rows = Views.history(operator.history(scope));
        return print(
                rows,
                () -> rows.forEach(row -> terminal()
                        .line("%s  %s by %s: %s"
                                .formatted(row.get("at"), row.get("what"), row.get("who"), row.get("why")))),
                true);
    }

    @Override
    String scope() {
        return scope;
    }
}
