package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import java.time.temporal.ChronoUnit;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Says in words what each decision would do to a case. */
public final class Choices {
    private Choices() {}

    /** Takes the row of the case's key. A closed case has no choices. */
    public static Map<Decision, String> of(Case parked, @Nullable KeyStatus key, boolean hasReconciler) {
        Map<Decision, String> choices = new EnumMap<>(Decision.class);
        if (!parked.isOpen()) {
            return choices;
        }
        if (parked.reason() == Reason.UNKNOWN && !parked.contested() && key != null && key.state() == State.SUCCEEDED) {
            choices.put(
                    Decision.SUCCEEDED,
                    "Closes the case. The work has committed, and you have seen to what should have followed it.");
            return choices;
        }
        boolean besideItsKey = !CaseState.standsForItsKey(parked.reason());
        choices.put(
                Decision.SUCCEEDED,
                besideItsKey
                        ? "Closes the case without running this record, which you have dealt with by hand."
                        : parked.step() != null
                                ? "Counts only the step " + parked.step() + " as done, and runs the rest of the work."
                                : "Counts the work as done. Nothing runs, so its rows have to be written by hand.");
        choices.put(
                Decision.DISCARD,
                besideItsKey
                        ? "Closes the case. This record never runs, and nothing else changes."
                        : "Gives the record up: neither it nor a copy will run. What has happened stays.");
        switch (parked.reason()) {
            case UNKNOWN -> {
                if (hasReconciler && parked.kept().hasBytes() && !parked.contested()) {
                    choices.put(Decision.RECONCILE, "Asks the reconciler now. Nothing runs on a guess.");
                }
                choices.put(
                        Decision.DID_NOT_HAPPEN,
                        (parked.step() == null ? "The work" : "The step " + parked.step())
                                + " runs again. If it did happen, it happens twice.");
            }
            case FAILED -> choices.put(Decision.REPLAY, "Runs the record now. Nothing that has happened is repeated.");
            case CONFLICT -> choices.put(Decision.REPLAY, "Runs this record as well. " + ofTheFirst(parked, key));
            case NO_KEY ->
                choices.put(Decision.REPLAY, "Runs the record without a key, so nothing shows whether a copy has run.");
            case HELD -> {}
        }
        return choices;
    }

    private static String ofTheFirst(Case parked, @Nullable KeyStatus key) {
        if (key == null) {
            return "The inbox does not know what became of the first.";
        }
        String work = "'" + parked.scope() + "' ";
        String when = key.changed().truncatedTo(ChronoUnit.SECONDS).toString();
        return switch (key.state()) {
            case SUCCEEDED ->
                work + "has already been done for " + key.label() + ", at " + when
                        + ", and would be done a second time.";
            case UNKNOWN, PROCESSING ->
                work + "may already have been done for " + key.label() + ", and would then be done a second time.";
            case FAILED -> "The first has failed, and may still run too.";
            case DISCARDED -> "The first was discarded at " + when + ".";
        };
    }
}
