package io.github.kafkadedup.core.internal.engine;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.recovery.CrashMarks;
import io.github.kafkadedup.core.internal.recovery.OutageTracker.Failure;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.Work;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Runs claims as an attempt, unless an outage or an earlier crash says otherwise, and tells the outage how that went. */
record AttemptRunner(ScopeContext scope, LeaseKeeper leases, Set<UUID> runningHere) {
    /** It may take only the first claim. The others are then left without an outcome, for the next round. */
    void run(List<Claim> claims, Work work, BatchCursor cursor) {
        Claim first = claims.get(0);
        boolean live = first.operation.origin() instanceof Origin.Live;
        boolean probes = live && scope.outage().isOn();
        int fitting = 0;
        while (fitting < (probes ? 1 : claims.size()) && fitsEffects(claims.get(fitting))) {
            fitting++;
        }
        List<Claim> chosen = claims.subList(0, fitting);
        if (chosen.isEmpty()) {
            String why =
                    "Some of its steps have run, and the work no longer has effects = STEPS, so it could repeat them";
            cursor.decide(first.index, new Outcome.Failed<>(new IllegalStateException(why)));
        } else if (probes && !scope.outage().admitsLiveRecord()) {
            cursor.defer(first.index, Outcome.Obstacle.OUTAGE);
        } else if (live && scope.action().effects() != Effects.EXTERNAL && work.mayHaveKilledAProcess()) {
            // EXTERNAL work needs no mark here: its committed claim makes a case of a death.
            runMarked(chosen, work, cursor);
        } else {
            attempt(chosen, work, cursor);
        }
    }

    private boolean fitsEffects(Claim claim) {
        return claim.previous == null
                || !claim.previous.hasJournal()
                || scope.action().effects() == Effects.STEPS;
    }

    private void runMarked(List<Claim> claims, Work work, BatchCursor cursor) {
        Claim first = claims.get(0);
        try (CrashMarks.Run run = scope.crashMarks().read(firstOfEachPartition(claims))) {
            if (run.isSuspect() && claims.size() > 1) {
                cursor.goOneByOne();
            } else if (run.hasDiedTooOften()) {
                cursor.decide(first.index, new CaseOpener(scope).killer(first, run.error()));
                run.allowOneMore();
            } else if (run.begin()) {
                if (!attempt(claims, work, cursor).started) {
                    run.noteNotReached();
                }
            } else {
                cursor.defer(first.index, Outcome.Obstacle.BUSY);
            }
        }
    }

    private static List<String> firstOfEachPartition(List<Claim> claims) {
        Map<String, String> first = new HashMap<>();
        for (Claim claim : claims) {
            String position = requireNonNull(claim.operation.position());
            first.putIfAbsent(Position.parse(position).sequence(), position);
        }
        return List.copyOf(first.values());
    }

    private Attempt attempt(List<Claim> claims, Work work, BatchCursor cursor) {
        Attempt attempt = switch (scope.action().effects()) {
            case TRANSACTIONAL -> new TransactionalAttempt(scope, claims, work, cursor, leases, runningHere);
            case EXTERNAL -> new ExternalAttempt(scope, claims, work, cursor, leases);
            case STEPS -> new StepAttempt(scope, claims.get(0), work, cursor, leases);
        };
        attempt.run();
        RecordSource source = scope.source();
        for (int i = 0; source != null && i < claims.size(); i++) {
            report(claims.get(i), cursor.outcome(claims.get(i).index), source);
        }
        return attempt;
    }

    private void report(Claim claim, @Nullable Outcome<Object> outcome, RecordSource source) {
        if (outcome instanceof Outcome.Ran) {
            scope.outage().succeeded();
        } else if (outcome instanceof Outcome.Parked<Object> doubt) {
            scope.outage().failed(claim.hash(), Failure.DOUBT, doubt.cause());
        } else if (outcome instanceof Outcome.Failed<Object> failed && !claim.operation.isReplay()) {
            Failure how = source.hasOwnErrorHandling() ? Failure.HANDED_OVER : Failure.CERTAIN;
            scope.outage().failed(claim.hash(), how, failed.cause());
        }
    }
}
