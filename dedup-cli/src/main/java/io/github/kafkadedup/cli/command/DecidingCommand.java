package io.github.kafkadedup.cli.command;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.cli.decision.Preview;
import io.github.kafkadedup.cli.decision.Selection;
import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** A command that submits one decision for some cases. */
abstract class DecidingCommand extends InboxCommand {
    @Parameters(paramLabel = "ID", description = "The cases. Without any, all open ones that the options select.")
    List<Long> ids = new ArrayList<>();

    @Mixin
    FilterOptions filter = new FilterOptions();

    @Option(names = "--who", description = "For the history. Default: your login name.")
    private String who = System.getProperty("user.name");

    @Option(names = "--why", description = "For the history.")
    private String why = "";

    @Option(names = "--dry-run", description = "Says what would happen, and changes nothing.")
    private boolean dryRun;

    @Option(names = "--rate", paramLabel = "N", description = "Decides at most this many cases a second.")
    private @Nullable Double rate;

    @Option(
            names = {"--yes", "-y"},
            description = "Does not ask.")
    private boolean yes;

    abstract Decision decision();

    /** Adds what the command's own options say. */
    abstract BulkDecision complete(BulkDecision bulk);

    boolean corrects() {
        return false;
    }

    Selection select(Operator operator) throws IOException {
        if (ids.isEmpty()) {
            Assert.isTrue(filter.scope != null, "Name the cases by their numbers, or select them with --scope");
            return visitor -> operator.forEach(filter.filter(false), visitor);
        }
        Assert.isTrue(filter.since == null && filter.until == null, "Give either case numbers, or --since and --until");
        List<Case> named = ids.stream()
                .distinct()
                .map(id -> operator.get(id)
                        .filter(filter::admits)
                        .orElseThrow(
                                () -> new NoSuchElementException("There is no case " + id + " among those selected")))
                .toList();
        return named::forEach;
    }

    @Override
    final int run(Operator operator) throws IOException {
        Selection selection = select(operator);
        Preview preview =
                yes || dryRun ? null : new Preview(operator, selection, decision(), bulk(operator), corrects());
        if (preview != null && !isConfirmed(preview)) {
            terminal().note("Nothing was changed. In a script, add --yes.");
            return Invocation.NOT_DONE;
        }
        BulkDecision bulk = bulk(operator).dryRun(dryRun);
        if (rate != null) {
            bulk.perSecond(rate);
        }
        Map<Decision.Result, Long> tally =
                bulk.submitEach((preview == null ? selection : preview.confirmed())::forEach);
        bulk.earlierDecisions().forEach(terminal()::note);
        return report(tally);
    }

    private boolean isConfirmed(Preview preview) {
        String concerns = Stream.concat(Stream.ofNullable(preview.warning()), preview.earlierDecisions().stream())
                .collect(joining(" "));
        return concerns.isEmpty()
                || preview.applicable() == 0
                || terminal().confirms("This applies to " + preview.applicable() + " case(s). " + concerns + " Go on?");
    }

    private BulkDecision bulk(Operator operator) {
        return complete(operator.decisions(decision(), who, why))
                .onProgress(tally -> terminal()
                        .progress(() -> tally.values().stream()
                                        .mapToLong(Long::longValue)
                                        .sum() + " cases so far"));
    }

    private int report(Map<Decision.Result, Long> tally) {
        return print(
                Views.fields("decision", decision(), "dryRun", dryRun, "results", tally),
                () -> {
                    if (tally.isEmpty()) {
                        terminal().line("No open case was selected, so there is nothing to do.");
                        return;
                    }
                    terminal().table(Views.tally(tally), "cases", "meaning");
                    if (dryRun) {
                        terminal().line("This was a dry run.");
                    }
                    if (tally.containsKey(Decision.Result.NEEDS_RESULT)) {
                        terminal().line("Give it for one case at a time: resolve ID --as succeeded --result JSON");
                    }
                    if (tally.containsKey(Decision.Result.NEEDS_VERDICT)) {
                        terminal()
                                .line(
                                        "Find out whether those happened, then: resolve ID --as succeeded, or --as did-not-happen");
                    }
                },
                tally.keySet().stream().noneMatch(Decision.Result::isRefusal));
    }

    @Override
    final @Nullable String scope() {
        return filter.scope;
    }

    @Override
    final boolean needsOneDatabase() {
        return !ids.isEmpty();
    }
}
