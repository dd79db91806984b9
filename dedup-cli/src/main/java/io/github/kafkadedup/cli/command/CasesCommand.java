package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Operator;
import java.util.List;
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

    @Override
    int run(Operator operator) {
        List<Case> page = operator.cases(filter.filter(closed), after, limit);
        return print(
                Views.cases(page),
                () -> {
                    terminal().cases(Views.cases(page));
                    if (page.size() == limit) {
                        terminal()
                                .note("For the next page, add --after "
                                        + page.get(limit - 1).id());
                    }
                },
                true);
    }
}
