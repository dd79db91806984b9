package io.github.kafkadedup.architecture;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static io.github.kafkadedup.architecture.Modules.ALL;
import static io.github.kafkadedup.architecture.Modules.packages;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.domain.JavaModifier;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** What only one class, or one kind of class, may do. */
class OnePlaceTest {
    @Test
    void onlyTheStoreRunsSql() {
        assertThat(callersOf(".*\\.jdbc\\.(Session|Columns)\\.(insert|update|query|number|delete)\\w*\\(.*"))
                .isNotEmpty()
                .allMatch(caller -> caller.matches("core\\.internal\\.(store|jdbc)\\..*"));
        assertThat(
                        callersOf(
                                "java\\.sql\\.\\w+\\.(execute|prepare|createStatement).*|org\\.springframework\\.jdbc\\.core\\..*"))
                .isNotEmpty()
                .allMatch(caller -> caller.startsWith("core.internal.jdbc."));
    }

    @Test
    void onlyDialectsKnowErrorCodes() {
        // Failures prints the state, and LastWrite asks only whether there is one.
        assertThat(callersOf("java\\.sql\\.\\w+\\.(getErrorCode|getSQLState)\\(\\)"))
                .filteredOn(caller -> !caller.matches("core\\.internal\\.jdbc\\.\\w*Dialects?"))
                .containsExactlyInAnyOrder("core.spi.failure.Failures", "core.internal.transaction.LastWrite");
    }

    @Test
    void aCaseGetsItsStateFromATransitionOrFromItsRow() {
        assertThat(callersOf(".*\\.CaseState\\.<init>.*"))
                .containsExactlyInAnyOrder("core.internal.rules.CaseState", "core.internal.store.CaseQueries");
    }

    @Test
    void onlyFourClassesReadTheFieldsOfOthers() {
        assertThat(
                        callersOf(
                                ".*(ReflectionUtils\\.(findField|[gs]etField)|PropertyAccessorFactory|DirectFieldAccessor|\\.getDeclaredField).*"))
                .containsExactlyInAnyOrder(
                        "kafka.internal.spring.container.SpringInternals",
                        "stream.internal.FunctionBinding",
                        "core.internal.transaction.AfterCommitHooks",
                        "core.internal.results.ReadBack");
    }

    @Test
    void thereIsOneSteadyClockAndOneScheduler() {
        assertThat(callersOf("java\\.lang\\.System\\.nanoTime.*"))
                .filteredOn(caller -> !caller.startsWith("cli."))
                .containsExactly("core.spi.threads.SteadyClock");
        assertThat(callersOf(".*(Scheduled\\w*Executor\\w*\\.|\\.delayedExecutor|java\\.util\\.Timer).*"))
                .containsExactly("core.spi.threads.Scheduler");
    }

    /** Two deduplicators in one process share only the heap, which large texts take turns at. */
    @Test
    void nothingThatChangesIsStatic() {
        assertThat(Modules.ALL.stream()
                        .filter(type -> type.getName().matches(Modules.ROOT + "(core|stream|kafka|web)\\..*"))
                        .flatMap(type -> type.getFields().stream())
                        .filter(field -> field.getModifiers().contains(JavaModifier.STATIC)
                                && !field.getModifiers().contains(JavaModifier.SYNTHETIC))
                        .filter(field -> !field.getModifiers().contains(JavaModifier.FINAL)
                                || field.getRawType()
                                        .getName()
                                        .matches("java\\.util\\.(concurrent\\..*|Map|Queue|Deque)"))
                        .map(field -> field.getOwner().getSimpleName() + "." + field.getName()))
                .containsExactlyInAnyOrder("JsonTree.MEMORY", "TestDelivery.BY_MAPPER");
    }

    /** So an instance whose clock is wrong can neither take over nor purge early. */
    @Test
    void onlyTheDatabaseKnowsWhatTimeItIs() {
        noClasses()
                .that()
                .resideInAnyPackage(packages("core.."))
                .should()
                .callMethod(System.class, "currentTimeMillis")
                .orShould()
                .callMethodWhere(DescribedPredicate.describe(
                        "reads the clock",
                        call -> call.getTarget().getFullName().matches("java\\.time\\..*\\.(now|system\\w*)\\(.*")))
                .check(ALL);
    }

    /** Returns the library's classes that use a method or constructor whose full name matches. */
    private static Set<String> callersOf(String pattern) {
        return ALL.stream()
                .flatMap(type -> type.getAccessesFromSelf().stream())
                .filter(access -> access.getTarget().getFullName().matches(pattern))
                .map(JavaAccess::getOriginOwner)
                .map(owner -> Modules.outermost(owner).getName().substring(Modules.ROOT.length()))
                .filter(name -> name.matches("(core|stream|kafka|web|cli)\\..*"))
                .collect(Collectors.toSet());
    }
}
