package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.steps.StepRun;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Calls the application's work for an attempt's claims. */
public record WorkCaller(String scope, Results results, DeliveryGate gate) {
    private static final Duration LONGEST_GROUP = Duration.ofMillis(500);

    /**
     * A group of single records is bounded in time, so the work may not reach all claims.
     *
     * @param hasClaim answers the work's question whether it still has its claim
     */
    void call(Attempt attempt, BooleanSupplier hasClaim, @Nullable StepRun steps) throws Throwable {
        try (TimeLimit.Held held = TimeLimit.hold(attempt.abort)) {
            if (attempt.work.takesBatches()) {
                callFor(attempt, attempt.claims, hasClaim, steps);
                return;
            }
            Moment end = Moment.in(LONGEST_GROUP);
            do {
                int at = attempt.entered;
                Claim claim = attempt.claims.get(at);
                Object result = callFor(attempt, List.of(claim), hasClaim, steps);
                attempt.claims.set(at, claim.withResult(result, results.write(result, attempt.work.resultType())));
            } while (attempt.entered < attempt.claims.size() && !end.hasCome() && gate.takesWork());
            if (attempt.entered > 1) {
                // Nothing tells which of the group's records a hook's send is for.
                Sends.current()
                        .ids()
                        .runFor(() ->
                                attempt.reached().stream().map(Claim::hash).toList());
            }
        }
    }

    private @Nullable Object callFor(
            Attempt attempt, List<Claim> together, BooleanSupplier hasClaim, @Nullable StepRun steps) throws Throwable {
        int from = attempt.entered;
        attempt.entered += together.size();
        List<Integer> indexes = together.stream().map(Claim::index).toList();
        List<RunningAttempt> running = together.stream()
                .map(claim -> new RunningAttempt(claim.operation(), claim.attempt(), hasClaim, steps))
                .toList();
        try {
            return RunningAttempt.during(scope, running, () -> attempt.work.run(indexes));
        } catch (Throwable failure) {
            int culprit = together.size() == 1 ? 0 : attempt.work.blame(indexes, failure);
            attempt.thrown = failure;
            attempt.blamed = culprit < 0 ? -1 : from + culprit;
            throw failure;
        }
    }
}
