package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "speed", description = "Lets the contenders take turns on the same records.")
public final class SpeedBench implements Callable<Integer> {
    @Option(names = "--database", description = "postgresql or mariadb.")
    private DatabaseKind kind = DatabaseKind.POSTGRESQL;

    @Option(
            names = "--gauge",
            description =
                    "delay adds 1 ms to each round trip to the database and counts round trips; profile times each statement.")
    private Gauges.Kind gauge = Gauges.Kind.NONE;

    @Option(names = "--rounds")
    private int rounds = 5;

    @Option(names = "--only", split = ",", description = "Some of: ${COMPLETION-CANDIDATES}.")
    private List<Contender> contenders = Contender.withOneEffect();

    @Option(names = "--chart", paramLabel = "SVG", description = "Draws the rates into this file.")
    private @Nullable Path chart;

    @Override
    public Integer call() throws IOException {
        try (Stage stage = new Stage(kind)) {
            Track track = new Track(stage, gauge == Gauges.Kind.DELAY ? 1000 : 10_000);
            List<Entrant> entrants = contenders.stream()
                    .map(contender -> stage.own(new Entrant(contender, stage, gauge)))
                    .toList();
            Track warmUp = new Track(stage, 10_000, 1);
            entrants.forEach(entrant -> entrant.warmUp(warmUp));
            for (int round = 1; round <= rounds; round++) {
                System.err.println("Round " + round + " of " + rounds);
                List<Entrant> turns = new ArrayList<>(entrants);
                Collections.shuffle(turns, new Random(round));
                turns.forEach(entrant -> entrant.race(track));
            }
            entrants.forEach(Entrant::measureSize);
            entrants.forEach(entrant -> entrant.measureLatency(stage));
            print(entrants);
            if (chart != null) {
                Files.writeString(chart, Chart.of(entrants));
            }
        }
        return 0;
    }

    /** A run without a peer has no ratio. */
    private static String ratio(String format, double ratio) {
        return Double.isNaN(ratio) ? "-" : String.format(Locale.ROOT, format, ratio);
    }

    private void print(List<Entrant> entrants) {
        List<Entrant> peers = entrants.stream()
                .filter(entrant -> entrant.contender.isPerRecordPeer())
                .toList();
        double bestNew =
                peers.stream().mapToDouble(peer -> peer.fresh.median()).max().orElse(Double.NaN);
        double bestCopies =
                peers.stream().mapToDouble(peer -> peer.copies.median()).max().orElse(Double.NaN);
        System.out.println(
                "| contender | new/s | vs best peer | duplicates/s | vs best peer | p99 ms | " + gauge.heading + " |");
        System.out.println("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
        for (Entrant entrant : entrants) {
            System.out.printf(
                    Locale.ROOT,
                    "| %s | %s | %s | %s | %s | %.1f | %s |%n",
                    entrant.contender.title,
                    entrant.fresh,
                    ratio("%.2fx", entrant.fresh.median() / bestNew),
                    entrant.copies,
                    ratio("%.1fx", entrant.copies.median() / bestCopies),
                    entrant.p99Millis,
                    gauge != Gauges.Kind.NONE ? entrant.costs : entrant.bytesPerRow == 0 ? "-" : entrant.bytesPerRow);
        }
    }
}
