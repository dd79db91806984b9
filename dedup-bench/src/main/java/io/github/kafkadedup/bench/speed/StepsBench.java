package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "steps",
        description = "Compares a listener with two steps and a row to the same workflow on DBOS, on PostgreSQL.")
public final class StepsBench implements Callable<Integer> {
    private static final int ORDERS = 10_000;

    @Option(names = "--rounds")
    private int rounds = 5;

    @Override
    public Integer call() {
        try (Stage stage = new Stage(DatabaseKind.POSTGRESQL)) {
            List<Entrant> entrants = Stream.of(Contender.WITH_STEPS, Contender.DBOS, Contender.DBOS_BARE_ROW)
                    .map(contender -> stage.own(new Entrant(contender, stage, Gauges.Kind.NONE)))
                    .toList();
            Track warmUp = new Track(stage, ORDERS, 0);
            entrants.forEach(entrant -> entrant.runOnTop(warmUp));
            for (int round = 0; round < rounds; round++) {
                Track track = new Track(stage, ORDERS, 0);
                entrants.forEach(entrant -> entrant.fresh.add(entrant.runOnTop(track)));
            }
            System.out.println("| contender | new/s | ours against it |");
            System.out.println("| --- | ---: | ---: |");
            double ours = entrants.get(0).fresh.median();
            entrants.forEach(entrant -> System.out.printf(
                    Locale.ROOT,
                    "| %s | %s | %.2fx |%n",
                    entrant.contender.title,
                    entrant.fresh,
                    ours / entrant.fresh.median()));
        }
        return 0;
    }
}
