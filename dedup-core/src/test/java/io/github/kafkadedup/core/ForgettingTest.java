package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.operator.Erasure;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.EnumSource;

/** Erasures, resets and corrections that meet work which is running, half done or cut short. */
@EnumSource(DatabaseKind.class)
@StoreContract.ShortWaits
class ForgettingTest extends StoreContract {
    private static final Intent INTENT = Intent.of("tester", "");

    private Erasure erase(String key) {
        return rig.operator().erase(Rig.SCOPE, List.of(List.of(key)), INTENT);
    }

    @Test
    void aConfirmedErasureTakesOnlyWhatItsPreviewShowed() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.send("a:1");
        List<List<String>> keys = List.of(List.of("a"));
        Erasure preview = rig.operator().erase(Rig.SCOPE, keys, INTENT.asDryRun());
        records.send("a:2");

        assertThatThrownBy(() -> rig.operator().erase(Rig.SCOPE, keys, INTENT.confirming(preview)))
                .hasMessageContaining("preview");

        assertThat(rig.openCases()).hasSize(1);
        Erasure again = rig.operator().erase(Rig.SCOPE, keys, INTENT.asDryRun());
        assertThat(rig.operator()
                        .erase(Rig.SCOPE, keys, INTENT.confirming(again))
                        .discarded())
                .isOne();
    }

    @Test
    void anErasureLeavesARunningAttemptAloneAndSaysSo() throws Exception {
        Scope scope = rig.scope(EXTERNAL);

        Erasure meanwhile = scope.key("a").run(Erasure.class, () -> erase("a")).result();

        assertThat(List.of(meanwhile.keys(), meanwhile.running())).containsExactly(0L, 1L);
        assertThat(erase("a").keys()).isOne();
        assertThat(scope.key("a").run(String.class, () -> "again")).isEqualTo(new Outcome.Duplicate<>(null, false));
    }

    @Test
    void workWhoseFinishedStepsAreErasedNeverRunsThemAgain() throws Exception {
        Scope scope = rig.scope(STEPS);
        assertThatThrownBy(() -> scope.key("a").run(() -> {
                    var unused = Step.named("charge").call(String.class, key -> "receipt");
                    throw new IOException("after the step");
                }))
                .hasMessage("after the step");

        erase("a");

        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_step")).isZero();
        assertThat(scope.key("a").run(String.class, () -> "again")).isEqualTo(new Outcome.Duplicate<>(null, true));
    }

    @Test
    void aRecordWithAFinishedStepCannotBeCorrected() {
        Records records = new Records(rig.instance(), STEPS, false, record -> {
            Step.named("charge").run(key -> {});
            throw new IOException("after the step");
        });
        String position = records.append("a:wrong");
        records.deliver(position);
        records.engine.park(records.operation(position), new IOException());

        Decision.Result result = rig.operator()
                .decisions(Decision.REPLAY, "tester", "")
                .correctedValue("a:right".getBytes(UTF_8))
                .submit(rig.awaitCase(Reason.FAILED));

        assertThat(result).isEqualTo(Decision.Result.MAY_HAVE_HAPPENED);
    }

    @Test
    void aResetThatIsCutShortKeepsTheScopeFromStartingUntilItIsRunAgain() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.send("a");
        rig.operator()
                .importKeys(
                        Rig.SCOPE, IntStream.range(0, 2500).mapToObj(List::of).toList());
        assertThatThrownBy(() -> rig.operator().reset(Rig.SCOPE, INTENT))
                .hasMessageContaining("is running in 1 instance");
        records.ready = false;
        eventually(() -> assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_instance WHERE scopes LIKE 'charge'"))
                .isZero());

        assertThatThrownBy(() -> rig.operator().reset(Rig.SCOPE, INTENT.withProgress(keys -> {
                    throw new IllegalStateException("cut short");
                })))
                .hasMessage("cut short");

        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_inbox")).isBetween(1L, 2500L);
        try (Deduplicator instance = rig.instance()) {
            assertThatThrownBy(() -> new Records(instance, TRANSACTIONAL, false, rig::book))
                    .hasMessageContaining("has begun and not ended");
        }
        eventually(() -> assertThat(records.send("a"))
                .as("in the instance that stayed up")
                .isInstanceOf(Outcome.Deferred.class));
        rig.operator().reset(Rig.SCOPE, INTENT);
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_inbox")).isZero();
        assertThat(Rig.untilSettled(() -> records.send("a"))).isInstanceOf(Outcome.Ran.class);
    }
}
