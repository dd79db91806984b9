package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Decision;
import java.util.Locale;

/** Who did what to a case and why, for its history. */
public record HistoryEntry(String actor, String action, String note) {
    static final String ENGINE = "dedup";
    public static final String RECONCILER = "reconciler";

    public static HistoryEntry byEngine(String action, String note) {
        return new HistoryEntry(ENGINE, action, note);
    }

    /** Returns the words for a decision in a case's history. They are a stored format. */
    public static String actionOf(Decision decision) {
        return decision.name().toLowerCase(Locale.ROOT).replace('_', ' ');
    }

    /** The history tells people from the library by two names, so no person gets those. */
    public static HistoryEntry byPerson(String who, Decision decision, String why) {
        return byPerson(who, actionOf(decision), why);
    }

    public static HistoryEntry byPerson(String who, String action, String why) {
        return new HistoryEntry(isPerson(who) ? who : who + " (a person)", action, why);
    }

    static boolean isPerson(String actor) {
        return !actor.equals(ENGINE) && !actor.equals(RECONCILER);
    }
}
