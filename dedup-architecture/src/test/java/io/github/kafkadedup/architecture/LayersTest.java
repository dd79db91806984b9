package io.github.kafkadedup.architecture;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static io.github.kafkadedup.architecture.Modules.ALL;
import static io.github.kafkadedup.architecture.Modules.ROOT;
import static io.github.kafkadedup.architecture.Modules.packages;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.Dependency;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Holds the map of packages in docs/architecture.md. */
class LayersTest {
    /** The package of the users' types has two layers: these entry points, and the values that everything shares. */
    private static final Set<String> ENTRY_POINTS = Set.of(
            "Deduplicator",
            "Scope",
            "ScopeDefinition",
            "Operator",
            "BulkDecision",
            "Schema",
            "RedisLock",
            "Delivery",
            "Step");

    private static final String ENTRY = "entry points";

    /** From the top. A class may use its own package, and the layers below. */
    private static final List<Set<String>> CORE = List.of(
            Set.of("core.boot"),
            Set.of("core.metrics", "core.testing"),
            Set.of(ENTRY),
            Set.of("core.internal.runtime", "core.internal.admin"),
            Set.of("core.internal.tenants"),
            Set.of("core.internal.cases", "core.internal.purge"),
            Set.of("core.internal.engine"),
            Set.of("core.internal.attempt"),
            Set.of("core.internal.loss"),
            Set.of("core.internal.parking"),
            Set.of("core.internal.local", "core.internal.outbox", "core.internal.steps"),
            Set.of("core.internal.transaction"),
            Set.of("core.internal.store", "core.internal.lock", "core.internal.results"),
            Set.of("core.internal.jdbc", "core.internal.json", "core.internal.rules"),
            Set.of("core.spi", "core.spi.compare"),
            Set.of("core.spi.threads"),
            Set.of("core.operator", "core.spi.failure"),
            Set.of("core"),
            Set.of("core.key"),
            Set.of("core.spi.content"));

    @Test
    void inTheCoreImportsRunDownwards() {
        assertThat(ALL.that(resideInAnyPackage(packages("core.."))).stream()
                        .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                        .filter(dependency ->
                                dependency.getTargetClass().getPackageName().startsWith(ROOT))
                        .filter(LayersTest::runsUpOrSideways)
                        .map(Dependency::getDescription))
                .isEmpty();
    }

    private static boolean runsUpOrSideways(Dependency dependency) {
        String from = layer(dependency.getOriginClass());
        String to = layer(dependency.getTargetClass());
        return !from.equals(to) && depth(to) <= depth(from);
    }

    private static String layer(JavaClass type) {
        String name = type.getPackageName().substring(ROOT.length());
        return name.equals("core")
                        && ENTRY_POINTS.contains(Modules.outermost(type).getSimpleName())
                ? ENTRY
                : name;
    }

    private static int depth(String layer) {
        return IntStream.range(0, CORE.size())
                .filter(i -> CORE.get(i).contains(layer))
                .findFirst()
                .orElseThrow(() -> new AssertionError(layer + " has no place among the layers"));
    }

    @Test
    void noOtherPackagesImportEachOther() {
        for (String pattern : packages("kafka.internal.(**)", "cli.(**)", "bench.(**)", "(*)..")) {
            slices().matching(pattern).should().beFreeOfCycles().check(ALL);
        }
    }

    @Test
    void noModuleUsesTheInternalsOfTheLibrarysOthers() {
        for (String module : List.of("core", "kafka")) {
            noClasses()
                    .that()
                    .resideOutsideOfPackage(ROOT + module + "..")
                    .should()
                    .dependOnClassesThat()
                    .resideInAPackage(ROOT + module + ".internal..")
                    .check(ALL);
        }
    }

    @Test
    void usersTypesShowNothingOfAdaptersOrInternals() {
        DescribedPredicate<JavaClass> hidden = resideInAnyPackage(ROOT + "*.internal..", ROOT + "*.spi..");

        assertThat(ALL
                        .that(resideInAnyPackage(
                                packages("core", "core.operator", "core.testing", "kafka", "web", "test")))
                        .stream()
                        .filter(type -> Modules.outermost(type).getModifiers().contains(JavaModifier.PUBLIC))
                        .filter(type -> type.getModifiers().contains(JavaModifier.PUBLIC))
                        .flatMap(type -> type.getMembers().stream())
                        .filter(member -> member.getModifiers().contains(JavaModifier.PUBLIC))
                        .filter(member ->
                                member.getAllInvolvedRawTypes().stream().anyMatch(hidden))
                        .map(JavaMember::getFullName))
                .isEmpty();
    }

    @Test
    void theCoreKnowsNothingOfKafkaOrHttp() {
        forbid(
                packages("core.."),
                "org.apache.kafka..",
                "org.springframework.kafka..",
                "org.springframework.web..",
                "jakarta.servlet..");
    }

    @Test
    void keysAndStateMachinesHaveNoEffects() {
        forbid(
                packages("core.key", "core.spi.content", "core.spi.compare", "core.internal.rules"),
                "java.sql",
                "javax.sql",
                "org.springframework.jdbc..");
    }

    @Test
    void onlyItsOwnModuleKnowsSpringCloudStream() {
        forbid(packages("core..", "kafka.."), "org.springframework.cloud..", "org.springframework.integration..");
    }

    @Test
    void thePlainConsumerNeedsNoSpringKafka() {
        forbid(
                packages("kafka.internal.source", "kafka.internal.plain"),
                "org.springframework.kafka..",
                ROOT + "kafka.internal.spring..");
    }

    @Test
    void thePollProcessorHasNoSpringInIt() {
        noClasses()
                .that()
                .haveNameMatching(".*\\.PollProcessor(\\$.*)?")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("org.springframework..")
                .check(ALL);
    }

    private static void forbid(String[] where, String... what) {
        noClasses()
                .that()
                .resideInAnyPackage(where)
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(what)
                .check(ALL);
    }
}
