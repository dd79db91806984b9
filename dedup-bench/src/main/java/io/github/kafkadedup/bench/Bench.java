package io.github.kafkadedup.bench;

import picocli.CommandLine;
import picocli.CommandLine.Command;

/** What {@code ./bench} starts. */
@Command(
        name = "bench",
        scope = CommandLine.ScopeType.INHERIT,
        mixinStandardHelpOptions = true,
        showDefaultValues = true,
        subcommands = {SpeedBench.class, ScaleBench.class, CasesBench.class, FaultsCommand.class})
public final class Bench {
    private Bench() {}

    public static void main(String[] args) {
        System.exit(new CommandLine(new Bench())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .execute(args));
    }
}
