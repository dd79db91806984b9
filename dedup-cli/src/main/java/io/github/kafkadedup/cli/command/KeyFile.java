package io.github.kafkadedup.cli.command;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.springframework.util.Assert;
import picocli.CommandLine.Option;

/**
 * Reads keys, one a line or from named columns. A key that is one character off is another key, and nobody would
 * notice, so whatever looks changed by a spreadsheet is refused.
 */
@SuppressWarnings("NullAway.Init")
final class KeyFile {
    private static final int MOST_TITLE_ROWS = 50;
    private static final Pattern PADDED = Pattern.compile("(?sU)[\\s\\p{Cf}].*|.*[\\s\\p{Cf}]");
    private static final Pattern RESPELT = Pattern.compile(
            "(?U)[-+]?(\\d+([.,]\\d+)?[eE][-+]\\d+|\\d+[.,]\\d+|\\d{1,3}([\\s.,'\u2019]\\d{3})+([.,]\\d+)?)|[='].*|#[A-Z/0]+[!?]?");
    private static final Pattern NOT_ONE_KEY = Pattern.compile("(?s).*[,;|\"\\s].*");

    private Path path;

    @Option(
            names = "--column",
            paramLabel = "NAME",
            description = "The heading of the key's column. Repeat it for each part of a business key, in order.")
    private List<String> columns = new ArrayList<>();

    @Option(names = "--encoding", description = "Default: UTF-8.")
    private Charset encoding = UTF_8;

    @Option(names = "--trim", description = "Removes white space around each key.")
    private boolean trim;

    @Option(names = "--exact", description = "Takes keys as they stand, however odd they look.")
    private boolean exact;

    private record Heading(char separator, long row, List<String> names) {}

    KeyFile at(Path file) {
        path = file;
        return this;
    }

    int parts() {
        return Math.max(1, columns.size());
    }

    void read(java.util.function.Consumer<List<String>> keys) throws IOException {
        Assert.isTrue(Files.isRegularFile(path) && Files.isReadable(path), "Cannot read the file " + path);
        try {
            if (columns.isEmpty()) {
                readLines(keys);
            } else {
                readColumns(keys);
            }
        } catch (IOException | UncheckedIOException e) {
            throw new IllegalArgumentException(
                    Failures.find(e, CharacterCodingException.class) != null
                            ? notText()
                            : path + " is not well-formed CSV: " + e.getMessage(),
                    e);
        }
    }

    private String notText() {
        return path + " is not " + encoding
                + " text. Save it as CSV in UTF-8, or name its --encoding, such as UTF-16 or windows-1252";
    }

    private BufferedReader open() throws IOException {
        BufferedReader text = Files.newBufferedReader(path, encoding);
        text.mark(1);
        if (text.read() != '\uFEFF') {
            text.reset();
        }
        return text;
    }

    private void readLines(java.util.function.Consumer<List<String>> keys) throws IOException {
        try (BufferedReader text = open()) {
            long number = 1;
            for (String line = text.readLine(); line != null; line = text.readLine(), number++) {
                if (!line.isBlank()) {
                    String key = checked(line, number);
                    refuseIf(
                            !exact && NOT_ONE_KEY.matcher(key).matches(),
                            number,
                            key,
                            "looks like a title or a row of CSV. Name the key's --column, or add --exact");
                    keys.accept(List.of(key));
                }
            }
        }
    }

    private void readColumns(java.util.function.Consumer<List<String>> keys) throws IOException {
        Heading heading = heading();
        List<Integer> indexes = columns.stream()
                .map(column -> heading.names().indexOf(plain(column)))
                .toList();
        indexes.forEach(index -> Assert.isTrue(
                heading.names().lastIndexOf(heading.names().get(index)) == index,
                "Several columns are called " + columns.get(indexes.indexOf(index))));
        try (CSVParser rows = parse(heading.separator())) {
            for (CSVRecord row : rows) {
                long line = row.getRecordNumber();
                if (line <= heading.row()
                        || row.stream().allMatch(String::isBlank)
                        || names(row).equals(heading.names())) {
                    continue;
                }
                refuseIf(
                        row.stream().skip(heading.names().size()).anyMatch(cell -> !cell.isBlank()),
                        line,
                        row.get(0),
                        "begins a row with more cells than the heading has");
                keys.accept(indexes.stream()
                        .map(index -> checked(index < row.size() ? row.get(index) : "", line))
                        .toList());
            }
        }
    }

    /** The heading is the first row that has all the columns, split by whichever separator makes most of it. */
    private Heading heading() throws IOException {
        List<Heading> found = new ArrayList<>();
        for (char separator : ",;\t|".toCharArray()) {
            try (CSVParser rows = parse(separator)) {
                rows.stream()
                        .limit(MOST_TITLE_ROWS)
                        .filter(row -> names(row)
                                .containsAll(
                                        columns.stream().map(KeyFile::plain).toList()))
                        .findFirst()
                        .ifPresent(row -> found.add(new Heading(separator, row.getRecordNumber(), names(row))));
            } catch (UncheckedIOException e) {
                // Quotes are out of place under the wrong separator.
                Assert.isTrue(!(e.getCause() instanceof CharacterCodingException), this::notText);
            }
        }
        return found.stream()
                .max(Comparator.comparing(heading -> heading.names().size()))
                .orElseThrow(() -> new IllegalArgumentException(
                        "None of the first " + MOST_TITLE_ROWS + " rows of " + path + " is a heading with " + columns));
    }

    private CSVParser parse(char separator) throws IOException {
        return CSVFormat.RFC4180.builder().setDelimiter(separator).get().parse(open());
    }

    private static List<String> names(CSVRecord row) {
        return row.stream().map(KeyFile::plain).toList();
    }

    private static String plain(String name) {
        return name.toLowerCase(Locale.ROOT).replaceAll("(?U)[\\s_-]", "");
    }

    private String checked(String cell, long line) {
        String key = trim ? cell.replaceAll("(?U)^\\s+|\\s+$", "") : cell;
        Assert.isTrue(key.indexOf(0) < 0, this::notText);
        refuseIf(key.isBlank(), line, key, "is where a key should be. Remove the row, or fill it in");
        refuseIf(
                !exact && PADDED.matcher(key).matches(),
                line,
                key,
                "has white space around it. Add --trim, or --exact to keep it");
        refuseIf(
                !exact && RESPELT.matcher(key).matches(),
                line,
                key,
                "looks changed by a spreadsheet. Export the column as text, or add --exact");
        return key;
    }

    private void refuseIf(boolean bad, long line, String value, String why) {
        if (bad) {
            throw new IllegalArgumentException(
                    "Row " + line + " of " + path + ": '" + Text.line(value, 80) + "' " + why);
        }
    }
}
