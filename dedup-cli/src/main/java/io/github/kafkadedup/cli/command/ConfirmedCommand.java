package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.operator.Intent;
import java.util.List;
import picocli.CommandLine.Option;

/** A command that changes much at once, and for good. It shows what, asks, and is recorded. */
@SuppressWarnings("NullAway.Init")
abstract class ConfirmedCommand extends InboxCommand {

    @Option(names = "--who", description = "For the history. Default: your login name.")
    private String who = System.getProperty("user.name");

    @Option(names = "--why", description = "For the history.")
    private String why = "";

    @Option(names = "--dry-run", description = "Says what would happen, and changes nothing.")
    boolean dryRun;

    @Option(
            names = {"--yes", "-y"},
            description = "Does not ask.")
    boolean yes;

    final Intent intent() {
        return Intent.of(who, why).withProgress(keys -> terminal().progress(() -> keys + " keys so far"));
    }

    final int declined() {
        terminal().note("Nothing was changed. In a script, add --yes.");
        return Invocation.NOT_DONE;
    }

    final int report(Object result, List<String> lines, boolean done) {
        return print(
                Views.fields("dryRun", dryRun, "result", result),
                () -> {
                    lines.forEach(terminal()::line);
                    if (dryRun) {
                        terminal().line("This was a dry run.");
                    }
                },
                done);
    }
}
