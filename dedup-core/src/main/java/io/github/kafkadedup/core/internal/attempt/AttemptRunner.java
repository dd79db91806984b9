package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.local.CrashMarks;
import io.github.kafkadedup.core.internal.local.FailoverGuard;
import io.github.kafkadedup.core.internal.local.OutageTracker;
import io.github.kafkadedup.core.internal.local.OutageTracker.Failure;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.parking.CaseOpener;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.steps.MayHaveRun;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.Collection;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Runs claims as an attempt, unless an outage or an earlier crash says otherwise, and tells the outage how that went. */
public record AttemptRunner(
        ScopeSettings scope,
        Attempts attempts,
        Outages outages,
        CrashMarks crashMarks,
        CaseOpener opener,
        Witnesses witnesses) {
    /** It may take only the first claim. The others are then left without an outcome, for the next round. */
    public void run(List<Claim> claims, Work work, BatchCursor cursor) {
        Claim first = claims.get(0);
        boolean live = first.operation().isLive();
        OutageTracker outage = outages.of(first.operation().tenant());
        boolean probes = live && outage.isOn();
        int fitting = 0;
        while (fitting < (probes ? 1 : claims.size()) && fitsEffects(claims.get(fitting))) {
            fitting++;
        }
        List<Claim> chosen = claims.subList(0, fitting);
        if (chosen.isEmpty()) {
            String why =
                    "Some of its steps have run, and the work no longer has effects = STEPS, so it could repeat them";
            cursor.decide(first.index(), new Outcome.Failed<>(new IllegalStateException(why)));
        } else if (probes && !outage.takeTurnOfLiveRecord()) {
            cursor.defer(first.index(), Outcome.Obstacle.OUTAGE);
        } else if (chosen.stream().anyMatch(attempts.suspects()::needsAsking)) {
            askOrRun(chosen, work, cursor);
        } else if (live && scope.effects() != Effects.EXTERNAL && work.mayHaveKilledAProcess()) {
            // EXTERNAL work needs no mark here: its committed claim makes a case of a death.
            runMarked(chosen, work, cursor);
        } else {
            attempt(chosen, work, cursor);
        }
    }

    /** Goes on while they have happened. Any other ends the round, since those behind it may have to be held. */
    private void askOrRun(List<Claim> claims, Work work, BatchCursor cursor) {
        for (Claim claim : claims) {
            Outcome<Object> outcome =
                    attempts.suspects().needsAsking(claim) ? attempts.suspects().ask(claim, work) : null;
            if (outcome == null) {
                attempt(List.of(claim), work, cursor);
                return;
            }
            cursor.decide(claim.index(), outcome);
            if (!(outcome instanceof Outcome.Duplicate)) {
                report(claim, outcome, scope.recordSource());
                return;
            }
            outages.succeeded(claim.operation().tenant());
        }
    }

    private boolean fitsEffects(Claim claim) {
        return claim.previous() == null || !claim.previous().hasJournal() || scope.effects() == Effects.STEPS;
    }

    private void runMarked(List<Claim> claims, Work work, BatchCursor cursor) {
        Claim first = claims.get(0);
        try (CrashMarks.Run run = crashMarks.ofRun(firstOfEachPartition(claims))) {
            if (run.isSuspect() && claims.size() > 1) {
                cursor.goOneByOne();
            } else if (run.hasDiedTooOften()) {
                cursor.decide(first.index(), opener.killer(first, run.error()));
                run.allowOneMore();
            } else if (run.begin()) {
                if (!attempt(claims, work, cursor).hasStarted()) {
                    run.noteNotReached();
                }
            } else {
                cursor.defer(first.index(), Outcome.Obstacle.BUSY);
            }
        }
    }

    private static Collection<Position> firstOfEachPartition(List<Claim> claims) {
        return claims.stream()
                .map(claim -> claim.operation().recordPosition())
                .collect(Collectors.toMap(Position::inPartition, position -> position, (first, later) -> first))
                .values();
    }

    private Attempt attempt(List<Claim> claims, Work work, BatchCursor cursor) {
        Attempt attempt = new Attempt(claims, work, cursor, new FailoverGuard(witnesses));
        attempts.run(attempt);
        RecordSource source = scope.source();
        for (int i = 0; source != null && i < claims.size(); i++) {
            report(claims.get(i), cursor.outcome(claims.get(i).index()), source);
        }
        return attempt;
    }

    private void report(Claim claim, @Nullable Outcome<Object> outcome, RecordSource source) {
        if (outcome instanceof Outcome.Ran) {
            outages.succeeded(claim.operation().tenant());
        } else if (outcome instanceof Outcome.Parked<Object> doubt) {
            // A lost record that nobody can be asked about says nothing of the downstream.
            if (!(doubt.cause() instanceof MayHaveRun lost && lost.getCause() == null)) {
                outages.failed(claim.operation().tenant(), claim.hash(), Failure.DOUBT, doubt.cause());
            }
        } else if (outcome instanceof Outcome.Failed<Object> failed
                && !claim.operation().isReplay()) {
            Failure how = source.hasOwnErrorHandling() && !scope.hasTenants() ? Failure.HANDED_OVER : Failure.CERTAIN;
            outages.failed(claim.operation().tenant(), claim.hash(), how, failed.cause());
        }
    }
}
