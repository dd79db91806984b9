package io.github.kafkadedup.architecture;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class SizeTest {

    /** A ring is a set of classes that all depend on each other, so that none can be read without the rest. */
    @Test
    void noRingHasMoreThan8Classes() {
        Map<JavaClass, Set<JavaClass>> uses = new HashMap<>();
        Modules.ALL.forEach(type -> type.getDirectDependenciesFromSelf()
                .forEach(dependency -> uses.computeIfAbsent(Modules.outermost(type), unused -> new HashSet<>())
                        .add(Modules.outermost(dependency.getTargetClass()))));
        Map<JavaClass, Set<JavaClass>> reach =
                Modules.topLevel().stream().collect(Collectors.toMap(type -> type, type -> reachable(type, uses)));

        List<List<String>> rings = reach.keySet().stream()
                .map(type -> reach.get(type).stream()
                        .filter(other -> reach.getOrDefault(other, Set.of()).contains(type))
                        .map(JavaClass::getSimpleName)
                        .sorted()
                        .toList())
                .distinct()
                .toList();

        assertThat(rings).isNotEmpty().allSatisfy(ring -> assertThat(ring).hasSizeLessThanOrEqualTo(8));
    }

    private static Set<JavaClass> reachable(JavaClass start, Map<JavaClass, Set<JavaClass>> uses) {
        Set<JavaClass> seen = new HashSet<>(Set.of(start));
        Deque<JavaClass> open = new ArrayDeque<>(seen);
        while (!open.isEmpty()) {
            uses.getOrDefault(open.pop(), Set.of()).stream().filter(seen::add).forEach(open::push);
        }
        return seen;
    }
}
