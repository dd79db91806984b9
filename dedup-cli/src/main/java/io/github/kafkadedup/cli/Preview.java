package io.github.kafkadedup.cli;

import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Reason;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A dry run of a decision. Confirming it decides the cases and attempts that it showed, and no others. */
final class Preview {
    private final Selection selection;
    private final Map<Long, Integer> attempts = new HashMap<>();
    private final Map<Decision.Result, Long> tally;
    private boolean anyBesideItsKey;

    Preview(Selection selection, BulkDecision decision) {
        this.selection = selection;
        decision.dryRun(true);
        selection.forEach(parked -> {
            attempts.put(parked.id(), parked.attempt());
            anyBesideItsKey |= parked.reason() == Reason.CONFLICT || parked.reason() == Reason.NO_KEY;
            decision.submit(parked);
        });
        tally = decision.tally();
    }

    Map<Decision.Result, Long> tally() {
        return tally;
    }

    long applicable() {
        return tally.getOrDefault(Decision.Result.APPLIED, 0L);
    }

    /** Returns what a person should know before confirming, or null where nothing can go wrong. */
    @Nullable
    String warning(Decision decision) {
        return switch (decision) {
            case DID_NOT_HAPPEN -> "They will run again. If one did happen, it happens twice.";
            case DISCARD -> "They will never run, and their records are erased.";
            case SUCCEEDED -> "They will count as done without running, and their records are erased.";
            case REPLAY ->
                anyBesideItsKey ? "A CONFLICT or NO_KEY record runs without the protection of its key." : null;
            case RECONCILE -> null;
        };
    }

    Selection confirmed() {
        return visitor -> selection.forEach(parked -> {
            if (Objects.equals(attempts.get(parked.id()), parked.attempt())) {
                visitor.accept(parked);
            }
        });
    }
}
