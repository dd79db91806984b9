package io.github.kafkadedup.core;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final JavaClasses MAIN = new ClassFileImporter().importPath("target/classes");

    @Test
    void importsPointFromBootToTheEngineToKeys() {
        slices().matching("io.github.kafkadedup.(**)").should().beFreeOfCycles().check(MAIN);
        noClasses()
                .that()
                .resideInAPackage("..core.key")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("io.github.kafkadedup.core", "java.sql")
                .check(MAIN);
    }

    @Test
    void theEngineKnowsNothingOfKafkaOrHttp() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(
                        "org.apache.kafka..",
                        "org.springframework.kafka..",
                        "org.springframework.web..",
                        "jakarta.servlet..")
                .check(MAIN);
    }

    /** So an instance whose clock is wrong can neither take over nor purge early. */
    @Test
    void onlyTheDatabaseKnowsWhatTimeItIs() {
        noClasses()
                .should()
                .callMethod(System.class, "currentTimeMillis")
                .orShould()
                .callMethodWhere(DescribedPredicate.describe(
                        "reads the clock",
                        call -> call.getTarget().getFullName().matches("java\\.time\\..*\\.(now|system\\w*)\\(.*")))
                .check(MAIN);
    }

    @Test
    void theStateMachineHasNoEffects() {
        noClasses()
                .that()
                .haveSimpleName("Rules")
                .should()
                .dependOnClassesThat()
                .haveNameMatching(".*(Session|Database|Inbox|java\\.sql\\..*)")
                .check(MAIN);
    }
}
