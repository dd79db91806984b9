package io.github.kafkadedup.cli.view;

import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.operator.Erasure;
import io.github.kafkadedup.core.operator.Reset;
import java.util.ArrayList;
import java.util.List;

/** What an erasure or a reset will do or has done, in the sentences that the command line and the console both show. */
public final class Reports {
    private Reports() {}

    public static List<String> of(Erasure erasure, boolean done) {
        List<String> lines = new ArrayList<>();
        lines.add("%s the text of %s key(s) and %s case(s). Their hashes stay, so a copy is still a duplicate."
                .formatted(done ? "Erased" : "This erases", erasure.keys(), erasure.cases()));
        if (done && erasure.discarded() > 0) {
            lines.add(erasure.discarded() + " open case(s) were discarded.");
        }
        if (erasure.notFound() > 0) {
            lines.add(erasure.notFound() + " key(s) that you gave are not known in this scope.");
        }
        if (erasure.running() > 0) {
            lines.add(
                    "NOT ERASED: " + erasure.running()
                            + " key(s) or case(s) have an attempt running, or a doubt that concerns another Kafka key too. Erase again when that has ended.");
        }
        erasure.outOfReach().forEach(place -> lines.add("Out of reach: " + place));
        return lines;
    }

    public static String warning(Erasure planned) {
        return (planned.discarded() == 0
                        ? ""
                        : planned.discarded() + " of the cases are open, and will be discarded without running. ")
                + (planned.inDoubt() == 0
                        ? ""
                        : "Of " + planned.inDoubt() + " nobody knows yet whether the effect happened. ")
                + "It cannot be undone.";
    }

    public static String of(String scope, Reset reset, boolean done) {
        return "%s %s key(s) and %s closed case(s) of scope %s. After a rewind of its consumer group, every record runs again."
                .formatted(done ? "Forgot" : "This forgets", reset.keys(), reset.closedCases(), scope);
    }

    public static String warning(ScopeInfo scope, Reset planned) {
        return !planned.outsideEffects()
                ? "Empty the listener's own tables too, or its rows are written twice. Its sends to Kafka go out again."
                : "DANGER: scope " + scope.name() + (scope.effects() == null ? " may have" : " has")
                        + " effects outside the database. Each record that comes again repeats them: every charge, every mail. It cannot be undone.";
    }
}
