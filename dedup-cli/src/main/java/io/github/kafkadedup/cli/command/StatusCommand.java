package io.github.kafkadedup.cli.command;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.cli.view.Databases;
import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Operator;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "status",
        description = "Counts each scope's open cases, those of them that need a person, and its undelivered sends.")
public final class StatusCommand extends InboxCommand {
    @Option(names = "--scope", description = "Only this scope.")
    private @Nullable String scope;

    @Option(names = "--tenant", description = "Counts only this tenant's.")
    private @Nullable String tenant;

    private @Nullable Databases all;

    @Override
    @Nullable
    String scope() {
        return scope;
    }

    @Override
    int run(Databases databases) throws Exception {
        all = databases;
        return super.run(databases);
    }

    @Override
    int run(Operator operator) {
        var rows = (scope == null ? operator.scopes() : List.of(operator.scope(scope)))
                .stream()
                        .map(each -> Views.scope(each, operator, tenant, requireNonNull(all)))
                        .toList();
        return print(
                rows,
                () -> {
                    terminal()
                            .table(
                                    rows,
                                    "scope",
                                    "open",
                                    "unknown",
                                    "failed",
                                    "held",
                                    "conflict",
                                    "noKey",
                                    "forAPerson",
                                    "recovering",
                                    "oldest",
                                    "unpublished",
                                    "sends",
                                    "refused",
                                    "retention",
                                    "key");
                    for (var row : rows) {
                        if (row.get("withoutListener") instanceof String text) {
                            terminal().line(row.get("scope") + ": " + text);
                        }
                        if (row.get("loss") instanceof Map<?, ?> loss) {
                            terminal().line(row.get("scope") + ": " + loss.get("text"));
                        }
                        if (row.get("postponedFor") instanceof List<?> tenants) {
                            tenants.forEach(each ->
                                    terminal().line(row.get("scope") + ": " + ((Map<?, ?>) each).get("text")));
                        }
                    }
                },
                true);
    }
}
