package io.github.kafkadedup.cli.view;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.spi.content.Text;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.databind.SerializationFeature;
import tools.jackson.databind.json.JsonMapper;

/** All that the commands read and write. Stored text is a producer's, so no control character gets through here. */
public final class Terminal {
    private static final Set<String> RARE = Set.of("tenant", "step", "waitsBehind", "ended", "differences");
    private static final int WIDEST_CELL = 70;
    private static final int LONGEST_LINE = 100_000;
    private static final long PROGRESS_EVERY = Duration.ofSeconds(1).toNanos();
    private static final JsonMapper JSON = JsonMapper.builder()
            .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
            .enable(SerializationFeature.INDENT_OUTPUT)
            .build();

    private final BufferedReader in;
    private final PrintStream out;
    private final PrintStream err;
    private long lastProgress = System.nanoTime();

    public Terminal(InputStream in, OutputStream out, OutputStream err) {
        this.in = new BufferedReader(new InputStreamReader(in, UTF_8));
        this.out = new PrintStream(out, true, UTF_8);
        this.err = new PrintStream(err, true, UTF_8);
    }

    public PrintWriter help() {
        return new PrintWriter(out, true, UTF_8);
    }

    public void line(String text) {
        out.println(Text.line(text, LONGEST_LINE));
    }

    /** Writes to standard error, so that what a script reads stays clean. */
    public void note(String text) {
        err.println(Text.line(text, 2000));
    }

    public void progress(Supplier<String> text) {
        if (System.nanoTime() - lastProgress > PROGRESS_EVERY) {
            lastProgress = System.nanoTime();
            note(text.get());
        }
    }

    public void json(Object value) {
        out.println(JSON.writeValueAsString(value).replace("\177", "\\u007f"));
    }

    public void cases(List<? extends Map<String, ?>> rows) {
        table(
                rows,
                "id",
                "scope",
                "tenant",
                "reason",
                "key",
                "step",
                "opened",
                "next",
                "waitsBehind",
                "ended",
                "differences",
                "error");
    }

    /** Prints the named fields of each row in columns. Those that most rows lack get one only where a row has them. */
    public void table(List<? extends Map<String, ?>> rows, String... wanted) {
        String[] fields = Stream.of(wanted)
                .filter(field -> !RARE.contains(field) || rows.stream().anyMatch(row -> row.get(field) != null))
                .toArray(String[]::new);
        List<List<String>> cells = new ArrayList<>();
        cells.add(Stream.of(fields)
                .map(field -> field.replaceAll("([A-Z])", " $1").toUpperCase(Locale.ROOT))
                .toList());
        rows.forEach(row -> cells.add(Stream.of(fields)
                .map(field -> Text.line(Objects.toString(row.get(field), "-"), WIDEST_CELL))
                .toList()));
        String format = IntStream.range(0, fields.length)
                .mapToObj(column -> "%-"
                        + cells.stream()
                                .mapToInt(row -> row.get(column).length())
                                .max()
                                .orElse(1) + "s")
                .collect(joining("  "));
        cells.forEach(row -> out.println(format.formatted(row.toArray()).stripTrailing()));
    }

    public boolean confirms(String question) {
        return ask(question + " [y/N]").matches("(?i)y|yes");
    }

    public String ask(String question) {
        err.print(Text.line(question, 2000) + " ");
        try {
            return requireNonNullElse(in.readLine(), "").strip();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
