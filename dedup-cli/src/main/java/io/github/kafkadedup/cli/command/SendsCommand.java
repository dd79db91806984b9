package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.RefusedSend;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "sends", description = "Lists the stored sends that the broker refuses, or retries or discards some.")
public final class SendsCommand extends InboxCommand {
    private static final int PAGE = 50;

    @Option(names = "--scope", description = "Only this scope.")
    private @Nullable String scope;

    @Option(names = "--tenant", description = "Only this tenant's.")
    private @Nullable String tenant;

    @Option(names = "--after", paramLabel = "ID", description = "The page after this send.")
    private long after;

    @Option(names = "--retry", paramLabel = "ID", arity = "1..*", description = "Has these tried again now.")
    private List<Long> retry = new ArrayList<>();

    @Option(
            names = "--discard",
            paramLabel = "ID",
            arity = "1..*",
            description = "Deletes these for good, so that those behind them go on.")
    private List<Long> discard = new ArrayList<>();

    @Option(
            names = {"--yes", "-y"},
            description = "Does not ask.")
    private boolean yes;

    @Override
    int run(Operator operator) {
        Assert.isTrue(retry.isEmpty() || discard.isEmpty(), "Give either --retry or --discard");
        if (!retry.isEmpty()) {
            return change(retry, operator::retrySend, "will be tried again");
        }
        if (discard.isEmpty()) {
            return list(operator);
        }
        if (!yes
                && !terminal()
                        .confirms(
                                "This applies to " + discard.size() + " send(s). They will never be delivered, although"
                                        + " their work has committed. Go on?")) {
            terminal().note("Nothing was changed. In a script, add --yes.");
            return Invocation.NOT_DONE;
        }
        return change(discard, operator::discardSend, "discarded");
    }

    private int change(List<Long> ids, Predicate<Long> change, String done) {
        List<Map<String, @Nullable Object>> rows = ids.stream()
                .distinct()
                .map(id -> Views.fields("id", id, "result", change.test(id) ? done : "no such send is refused"))
                .toList();
        return print(
                rows,
                () -> terminal().table(rows, "id", "result"),
                rows.stream().allMatch(row -> done.equals(row.get("result"))));
    }

    private int list(Operator operator) {
        List<RefusedSend> page = (scope == null ? operator.scopes() : List.of(operator.scope(scope)))
                .stream()
                        .flatMap(each -> operator.refusedSends(each.name(), tenant, after, PAGE).stream())
                        .sorted(Comparator.comparingLong(RefusedSend::id))
                        .limit(PAGE)
                        .toList();
        List<Map<String, @Nullable Object>> rows =
                page.stream().map(Views::send).toList();
        return print(
                rows,
                () -> {
                    terminal().table(rows, "id", "scope", "tenant", "topic", "key", "stored", "behind");
                    page.stream().map(RefusedSend::error).distinct().forEach(terminal()::line);
                    if (page.size() == PAGE) {
                        terminal()
                                .note("For the next page, add --after "
                                        + page.get(PAGE - 1).id());
                    }
                },
                true);
    }

    @Override
    @Nullable
    String scope() {
        return scope;
    }

    @Override
    boolean needsOneDatabase() {
        return after > 0 || !retry.isEmpty() || !discard.isEmpty();
    }
}
