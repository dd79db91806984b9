package io.github.kafkadedup.demo;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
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
        return Stream.concat(Stream.of(ROOT.resolve("README.md")), files(ROOT.resolve("docs"), ".md").stream());
    }

    private static Stream<String> matches(String regex, Path page) throws IOException {
        return Pattern.compile(regex).matcher(Files.readString(page)).results().map(match -> match.group(1));
    }

    @Test
    void everyJavaSampleStandsInCompiledCode() throws IOException {
        StringBuilder compiled = new StringBuilder();
        for (Path source : files(Path.of("src"), ".java")) {
            compiled.append(Files.readString(source).replaceAll("\\s", ""));
        }
        List<String> samples = new ArrayList<>();
        for (Path page : pages().toList()) {
            matches("(?s)```java\n(.*?)```", page).forEach(block -> samples.addAll(List.of(block.split("\n\n", -1))));
        }

        assertThat(samples).isNotEmpty().allMatch(sample -> compiled.indexOf(sample.replaceAll("\\s", "")) >= 0);
    }

    @ParameterizedTest
    @MethodSource("pages")
    void everyLinkLeadsToAFileAndEveryNamedTestExists(Path page) throws IOException {
        List<String> tests = files(ROOT, "Test.java").stream()
                .map(file -> file.getFileName().toString())
                .toList();

        assertThat(matches("]\\(([^)#]+)", page))
                .allSatisfy(link -> assertThat(page.resolveSibling(link)).exists());
        assertThat(matches("`(\\w+Test)`", page))
                .allSatisfy(test -> assertThat(tests).contains(test + ".java"));
    }
}
