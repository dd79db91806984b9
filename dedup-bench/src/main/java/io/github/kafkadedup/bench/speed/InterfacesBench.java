package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.bench.stage.WarmUp;
import io.github.kafkadedup.test.DatabaseKind;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.util.function.SingletonSupplier;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "interfaces",
        description = "Compares each other way to use the library to the same by hand, on PostgreSQL.")
public final class InterfacesBench implements Callable<Integer> {
    private static final String READER = "spring.kafka.consumer.value-deserializer";

    @Option(names = "--rounds")
    private int rounds = 3;

    @Option(names = "--only", description = "A regular expression for a part of the rows' names.")
    private String only = "";

    @Override
    public Integer call() {
        try (Stage stage = new Stage(DatabaseKind.POSTGRESQL)) {
            System.out.println(
                    "| | new/s | by hand | ratio | duplicates/s | by hand | ratio |\n| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
            listeners(
                    stage,
                    "a bean with a business key",
                    Contender.BY_BUSINESS_KEY,
                    Contender.HAND_WRITTEN,
                    Map.of(),
                    () -> new Track(stage, 8000, 1));
            listeners(
                    stage, "JPA", Contender.JPA, Contender.HAND_WRITTEN_JPA, Map.of(), () -> new Track(stage, 8000, 1));
            listeners(
                    stage,
                    "polls of one record",
                    Contender.DEFAULT,
                    Contender.HAND_WRITTEN,
                    Map.of("spring.kafka.consumer.max-poll-records", 1),
                    () -> new Track(stage, 2000, 1));
            payloads(stage, "Avro", Payloads.AvroReader.class, () -> new Track(stage, 8000, 1, Payloads::avro));
            payloads(
                    stage,
                    "values of 10 KB",
                    Payloads.BasketReader.class,
                    () -> new Track(stage, 3000, 1, (topic, id) -> Payloads.basket(topic, id, 10_000)));
            Supplier<Track> large = SingletonSupplier.of(
                    () -> new Track(stage, 50, 1, (topic, id) -> Payloads.basket(topic, id, 900_000)));
            payloads(stage, "values of 1 MB", Payloads.BasketReader.class, large);
            listeners(
                    stage,
                    "values of 1 MB, `ignore = \"*\"`",
                    Contender.UNCOMPARED,
                    Contender.HAND_WRITTEN_ANY_PAYLOAD,
                    Map.of(READER, Payloads.BasketReader.class.getName()),
                    large);
            try (Callers callers = new Callers(stage)) {
                Supplier<Track> track = SingletonSupplier.of(() -> new Track(stage, 8000, 1));
                compare("a plain consumer", ours -> callers.plainConsumer(ours, track.get()));
                compare("direct calls", ours -> callers.directCalls(ours, 4000));
                compare("`@Idempotent`", ours -> callers.requests(ours, 3000, 0));
                compare("`@Idempotent`, bodies of 100 KB", ours -> callers.requests(ours, 300, 100_000));
            }
        }
        return 0;
    }

    private boolean isWanted(String title) {
        return Pattern.compile(only).matcher(title).find();
    }

    private void payloads(Stage stage, String title, Class<?> reader, Supplier<Track> track) {
        listeners(
                stage,
                title,
                Contender.ANY_PAYLOAD,
                Contender.HAND_WRITTEN_ANY_PAYLOAD,
                Map.of(READER, reader.getName()),
                track);
    }

    private void listeners(
            Stage stage,
            String title,
            Contender mode,
            Contender peer,
            Map<String, Object> settings,
            Supplier<Track> made) {
        if (!isWanted(title)) {
            return;
        }
        Track track = made.get();
        try (Entrant library = new Entrant(mode, stage, stage.database(), Gauges.Kind.NONE, settings);
                Entrant byHand = new Entrant(peer, stage, stage.database(), Gauges.Kind.NONE, settings)) {
            compare(title, ours -> (ours ? library : byHand).rates(track));
        }
    }

    private void compare(String title, Function<Boolean, Track.Rates> run) {
        if (!isWanted(title)) {
            return;
        }
        WarmUp.repeat(title, () -> {
            var unused = List.of(run.apply(true), run.apply(false));
        });
        List<Samples> columns = Stream.generate(Samples::new).limit(4).toList();
        for (int round = 0; round < rounds; round++) {
            Track.Rates ours = run.apply(true);
            Track.Rates byHand = run.apply(false);
            List<Double> rates = List.of(ours.fresh(), byHand.fresh(), ours.copies(), byHand.copies());
            for (int i = 0; i < rates.size(); i++) {
                columns.get(i).add(rates.get(i));
            }
        }
        System.out.println("| " + title + " | " + sideBySide(columns.get(0), columns.get(1)) + " | "
                + sideBySide(columns.get(2), columns.get(3)) + " |");
    }

    private static String sideBySide(Samples ours, Samples byHand) {
        return String.format(Locale.ROOT, "%s | %s | %.2fx", ours, byHand, ours.median() / byHand.median());
    }
}
