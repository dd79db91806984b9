package io.github.kafkadedup.demo;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ManualTest {
    private static final Path ROOT = Path.of("..");

    private static List<Path> files(Path folder, String ending) throws IOException {
        try (Stream<Path> all = Files.walk(folder)) {
            return all.filter(file -> file.toString().endsWith(ending)).toList();
        }
    }

    static Stream<Path> pages() throws IOException {
        return Stream.concat(
                Stream.of("README.md", "CHANGELOG.md").map(ROOT::resolve), files(ROOT.resolve("docs"), ".md").stream());
    }

    private static Stream<String> matches(String regex, Path page) throws IOException {
        return Pattern.compile(regex).matcher(Files.readString(page)).results().map(match -> match.group(1));
    }

    @Test
    void everyJavaSampleStandsInCompiledCode() throws IOException {
        StringBuilder compiled = new StringBuilder();
        List<Path> sources = new ArrayList<>(files(Path.of("src"), ".java"));
        sources.addAll(files(ROOT.resolve("dedup-kafka/src/test/java/io/github/kafkadedup/kafka/recipes"), ".java"));
        for (Path source : sources) {
            compiled.append(Files.readString(source).replaceAll("\\s", ""));
        }
        List<String> samples = new ArrayList<>();
        // compat/tutorial.sh compiles and runs the tutorial.
        for (Path page : pages().filter(page -> !page.endsWith("tutorial.md")).toList()) {
            matches("(?s)```java\n(.*?)```", page).forEach(block -> samples.addAll(List.of(block.split("\n\n", -1))));
        }

        assertThat(samples).isNotEmpty().allMatch(sample -> compiled.indexOf(sample.replaceAll("\\s", "")) >= 0);
    }

    @ParameterizedTest
    @MethodSource("pages")
    void everyLinkLeadsToItsHeadingAndEveryNamedTestExists(Path page) throws IOException {
        List<String> tests = new ArrayList<>();
        try (Stream<Path> modules = Files.list(ROOT)) {
            for (Path sources : modules.map(module -> module.resolve("src/test"))
                    .filter(Files::isDirectory)
                    .toList()) {
                files(sources, "Test.java")
                        .forEach(file -> tests.add(file.getFileName().toString()));
            }
        }

        for (String link : matches("]\\(([^)]+)", page).toList()) {
            String[] parts = link.split("#", -1);
            Path target = parts[0].isEmpty() ? page : page.resolveSibling(parts[0]);
            assertThat(target).exists();
            if (parts.length > 1) {
                assertThat(matches("(?m)^#+ (.*)", target)
                                .map(heading -> heading.toLowerCase(Locale.ROOT)
                                        .replaceAll("[^\\w -]", "")
                                        .replace(' ', '-')))
                        .as(link)
                        .contains(parts[1]);
            }
        }
        assertThat(matches("`(\\w+Test)`", page))
                .allSatisfy(test -> assertThat(tests).contains(test + ".java"));
    }
}
