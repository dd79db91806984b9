package io.github.kafkadedup.bench.faults;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "faults",
        description = "Runs three consumer processes through a schedule of faults, and counts what went wrong.")
public final class FaultsCommand implements Callable<Integer> {
    @Option(names = "--database", description = "postgresql, mariadb, mysql or mysql_prepared.")
    private DatabaseKind kind = DatabaseKind.POSTGRESQL;

    @Option(
            names = "--seed",
            description = "Fixes the schedule, the messages and the gateway's mishaps, but not the timing.")
    private long seed = 1;

    @Option(names = "--messages")
    private int messages = 1_000_000;

    @Option(names = "--faults")
    private int faults = 200;

    @Option(names = "--quick", description = "A slice of about two minutes, with each kind of fault once.")
    private boolean quick;

    @Option(
            names = "--load",
            description =
                    "The share of the traffic to send, for a slow server such as MySQL under an emulator. Time limits stay.")
    private double load = 1;

    @Option(
            names = "--sabotage",
            description = "Shows that the checker can fail: it must catch each guard that is taken away.")
    private boolean sabotage;

    @Option(
            names = "--rolling-restart",
            description = "Instead of faults, restarts the consumers in turn under load, which must open no case.")
    private boolean rollingRestart;

    @Option(
            names = "--failovers",
            description =
                    "Instead of the usual faults, restores a dump. On PostgreSQL it also fails over twice, and loses one of three brokers.")
    private boolean failovers;

    @Option(
            names = "--tenants",
            description =
                    "Instead of the usual faults, has tenants in three databases on two servers, and stops either.")
    private boolean tenants;

    @Override
    public Integer call() throws Exception {
        Assert.isTrue(load > 0, "--load must be above 0");
        if (rollingRestart) {
            try (Stage stage = new Stage(kind)) {
                return new Campaign(stage, Sabotage.NONE, seed, load, List.of()).runRollingRestart(quick ? 1 : 3)
                        ? 0
                        : 1;
            }
        }
        if (failovers || tenants) {
            return run(
                                    kind,
                                    Sabotage.NONE,
                                    quick ? 14_000 : messages,
                                    tenants ? Fault.ofTenants() : Fault.ofFailovers(kind))
                            .isClean()
                    ? 0
                    : 1;
        }
        if (!sabotage) {
            List<Fault> schedule = Fault.schedule(quick ? Fault.usual().size() : faults, new Random(seed));
            return run(kind, Sabotage.NONE, quick ? 40_000 : messages, schedule).isClean() ? 0 : 1;
        }
        boolean allCaught = true;
        for (Sabotage each : EnumSet.complementOf(EnumSet.of(Sabotage.NONE))) {
            boolean caught = each.showsIn(run(DatabaseKind.POSTGRESQL, each, 20_000, each.schedule()));
            System.out.println(each + (caught ? " was caught" : " WAS NOT CAUGHT"));
            allCaught &= caught;
        }
        return allCaught ? 0 : 1;
    }

    private Checker.Findings run(DatabaseKind database, Sabotage sabotaged, int count, List<Fault> schedule)
            throws Exception {
        try (Stage stage = new Stage(database)) {
            return new Campaign(stage, sabotaged, seed, load, schedule).run((int) (count * load));
        }
    }
}
