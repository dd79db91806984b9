package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.CaseViews;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Operator;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "cases", description = "Lists open cases, oldest first.")
public final class CasesCommand extends InboxCommand {
    @Mixin
    private FilterOptions filter = new FilterOptions();

    @Option(names = "--closed", description = "Closed cases too.")
    private boolean closed;

    @Option(names = "--after", paramLabel = "ID", description = "The page after this case.")
    private long after;

    @Option(names = "--limit", description = "Cases to a page. Default: 50.")
    private int limit = 50;

    @Option(
            names = "--groups",
            description = "Counts them by reason, error and, for conflicts, the fields that differ.")
    private boolean groups;

    private int printGroups(CaseViews views) {
        var rows = views.groups(filter.filter(closed));
        return print(rows, () -> terminal().table(rows, "cases", "reason", "error", "differences", "cure"), true);
    }

    @Override
    int run(Operator operator) {
        CaseViews views = new CaseViews(operator);
        if (groups) {
            return printGroups(views);
        }
        List<Case> page = operator.cases(filter.filter(closed), after, limit);
        var rows = views.cases(page);
        return print(
                rows,
                () -> {
                    terminal().cases(rows);
                    if (page.size() == limit) {
                        terminal()
                                .note("For the next page, add --after "
                                        + page.get(limit - 1).id());
                    }
                },
                true);
    }

    @Override
    @Nullable
    String scope() {
        return filter.scope;
    }

    @Override
    boolean needsOneDatabase() {
        return after > 0;
    }
}
