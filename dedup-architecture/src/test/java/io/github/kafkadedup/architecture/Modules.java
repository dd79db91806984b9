package io.github.kafkadedup.architecture;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** The main classes of every module. */
final class Modules {
    static final String ROOT = "io.github.kafkadedup.";
    static final JavaClasses ALL = new ClassFileImporter()
            .importPaths(Stream.of("core", "stream", "kafka", "web", "cli", "bench", "test")
                    .map(module -> Path.of("..", "dedup-" + module, "target", "classes"))
                    .toList());

    private Modules() {}

    static List<JavaClass> topLevel() {
        return ALL.stream()
                .filter(type -> type.isTopLevelClass() && !type.getSimpleName().equals("package-info"))
                .toList();
    }

    static JavaClass outermost(JavaClass type) {
        JavaClass element = type.getBaseComponentType();
        return element.getEnclosingClass().map(Modules::outermost).orElse(element);
    }

    static String[] packages(String... names) {
        return Stream.of(names).map(name -> ROOT + name).toArray(String[]::new);
    }
}
