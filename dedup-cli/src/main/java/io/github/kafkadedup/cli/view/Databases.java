package io.github.kafkadedup.cli.view;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.spi.content.Text;
import java.io.IOException;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** The databases that were given. Each says its own name, and one that does not answer is tried again whenever it is asked for. */
public final class Databases {
    /** What the application's main database is called. */
    public static final String MAIN = "main";

    private final List<Given> given;

    /** One that has answered. */
    public record Named(String name, Operator operator) {}

    /**
     * Which have answered, the main one first.
     *
     * @param missing why the others have not, by their addresses
     */
    public record Answers(List<Named> databases, Map<String, String> missing) {}

    private static final class Given {
        final String address;
        final Callable<Operator> open;

        @Nullable
        Named opened;

        String problem = "";

        Given(String address, Callable<Operator> open) {
            this.address = address;
            this.open = open;
        }

        synchronized Optional<Named> tryToOpen() {
            try {
                if (opened == null) {
                    Operator operator = open.call();
                    opened = new Named(operator.database().orElse(MAIN), operator);
                }
            } catch (IllegalArgumentException mistake) {
                throw mistake;
            } catch (Exception e) {
                problem = String.valueOf(e.getMessage());
            }
            return Optional.ofNullable(opened);
        }
    }

    /** Takes how to open each, by an address that may be shown. */
    public Databases(Map<String, Callable<Operator>> ways) {
        given = ways.entrySet().stream()
                .map(way -> new Given(way.getKey(), way.getValue()))
                .toList();
    }

    public static Databases of(Operator only) {
        return new Databases(Map.of("", () -> only));
    }

    public boolean areSeveral() {
        return given.size() > 1;
    }

    public Answers open() {
        List<Named> open = given.parallelStream()
                .flatMap(each -> each.tryToOpen().stream())
                .sorted(Comparator.comparing(each -> !each.name().equals(MAIN)))
                .toList();
        Assert.isTrue(
                open.stream().map(Named::name).distinct().count() == open.size(),
                () -> "Two of the URLs lead to databases of one name: "
                        + open.stream().map(Named::name).toList()
                        + ". One that the application has never opened counts as " + MAIN);
        Map<String, String> missing = new LinkedHashMap<>();
        given.stream().filter(each -> each.opened == null).forEach(each -> missing.put(each.address, each.problem));
        return new Answers(open, missing);
    }

    /** Returns the main one, if that is among those which have answered so far. */
    public Optional<Operator> main() {
        return given.stream()
                .flatMap(each -> Stream.ofNullable(each.opened))
                .filter(each -> each.name().equals(MAIN))
                .map(Named::operator)
                .findFirst();
    }

    /** Takes null where there is only one. */
    public Operator get(@Nullable String name) {
        Assert.isTrue(name != null || !areSeveral(), "Say which database that is in, with --database");
        Predicate<Named> isWanted = each -> name == null || each.name().equals(name);
        return given.stream()
                .map(each -> each.opened)
                .filter(Objects::nonNull)
                .filter(isWanted)
                .findFirst()
                .map(Named::operator)
                .orElseGet(() -> {
                    Answers answers = open();
                    String known = "There is no database " + Text.line(String.valueOf(name), 100) + " among "
                            + answers.databases().stream().map(Named::name).toList();
                    return answers.databases().stream()
                            .filter(isWanted)
                            .findFirst()
                            .map(Named::operator)
                            .orElseThrow(() -> answers.missing().isEmpty()
                                    ? new IllegalArgumentException(known)
                                    : new InboxException(
                                            known + ". These do not answer: "
                                                    + answers.missing().keySet(),
                                            new IOException()));
                });
    }
}
