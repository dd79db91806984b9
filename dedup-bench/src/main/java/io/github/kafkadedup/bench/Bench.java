package io.github.kafkadedup.bench;

import io.github.kafkadedup.bench.console.ConsoleBench;
import io.github.kafkadedup.bench.faults.FaultsCommand;
import io.github.kafkadedup.bench.speed.BacklogBench;
import io.github.kafkadedup.bench.speed.CasesBench;
import io.github.kafkadedup.bench.speed.InterfacesBench;
import io.github.kafkadedup.bench.speed.LossBench;
import io.github.kafkadedup.bench.speed.ParallelBench;
import io.github.kafkadedup.bench.speed.ScaleBench;
import io.github.kafkadedup.bench.speed.SendsBench;
import io.github.kafkadedup.bench.speed.SpeedBench;
import io.github.kafkadedup.bench.speed.StepsBench;
import io.github.kafkadedup.bench.speed.TenantsBench;
import picocli.CommandLine;
import picocli.CommandLine.Command;

/** What {@code ./bench} starts. */
@Command(
        name = "bench",
        scope = CommandLine.ScopeType.INHERIT,
        mixinStandardHelpOptions = true,
        showDefaultValues = true,
        subcommands = {
            SpeedBench.class,
            ParallelBench.class,
            InterfacesBench.class,
            BacklogBench.class,
            SendsBench.class,
            StepsBench.class,
            ScaleBench.class,
            LossBench.class,
            TenantsBench.class,
            CasesBench.class,
            ConsoleBench.class,
            FaultsCommand.class
        })
public final class Bench {
    private Bench() {}

    public static void main(String[] args) {
        System.exit(new CommandLine(new Bench())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .execute(args));
    }
}
