package io.github.kafkadedup.cli.view;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.operator.Erasure;
import io.github.kafkadedup.core.operator.Loss;
import io.github.kafkadedup.core.operator.Postponed;
import io.github.kafkadedup.core.operator.Recovery;
import io.github.kafkadedup.core.operator.Reset;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;

/** What an erasure, a reset or a recovery will do or has done, in the sentences that the command line and the console both show. */
public final class Reports {
    private Reports() {}

    public static List<String> of(Erasure erasure, boolean done) {
        List<String> lines = new ArrayList<>();
        lines.add("%s the text of %s key(s) and %s case(s). Their hashes stay, so a copy is still a duplicate."
                .formatted(done ? "Erased" : "This erases", erasure.keys(), erasure.cases()));
        if (done && erasure.discarded() > 0) {
            lines.add(erasure.discarded() + " open case(s) were discarded.");
        }
        if (erasure.postponed() > 0) {
            lines.add(erasure.postponed() + " postponed record(s) " + (done ? "were" : "will be")
                    + " deleted without running.");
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
                ? "Empty the listener's own tables too, or its rows are written twice. Its sends to Kafka go out again, under their old ids."
                : "DANGER: scope " + scope.name() + (scope.effects() == null ? " may have" : " has")
                        + " effects outside the database. Each record that comes again repeats them: every charge, every mail. It cannot be undone.";
    }

    public static List<String> of(ScopeInfo scope, Instant since, Recovery planned) {
        String fate = scope.effects() == Effects.TRANSACTIONAL
                ? "runs, even if it was handled before the annotation was there."
                : scope.effects() == Effects.STEPS
                        ? "has each step asked about before it runs. A repeatable step just runs, and one without a reconciler waits for a person."
                        : scope.hasReconciler()
                                ? "is asked about, and runs only if it did not happen."
                                : "is parked for a person, since there is no reconciler.";
        return List.of(
                "This reads the records since %s again, in %s."
                        .formatted(
                                since,
                                planned.partitions().isEmpty()
                                        ? "all partitions"
                                        : planned.partitions().size() + " known partition(s) and any others"),
                "A record that the inbox has is skipped. Any other " + fate,
                "Of the open cases, when their turn comes, %s run, %s are asked about and %s are parked."
                        .formatted(planned.run(), planned.ask(), planned.park()));
    }

    public static String of(Loss loss) {
        return "The database went back in time, which was noticed at %s. The work of up to %s record(s) was lost. %s%s Erasures and decisions since the backup may have been undone."
                .formatted(
                        loss.noticed().truncatedTo(ChronoUnit.SECONDS),
                        loss.records(),
                        loss.over()
                                ? "They have been read again."
                                : loss.stretches().isEmpty()
                                        ? "The application has yet to read them again."
                                        : loss.left() + " are still to be read.",
                        loss.gone() == 0 ? "" : " The topics no longer had " + loss.gone() + " of them.");
    }

    public static String of(Postponed postponed) {
        return "%s record(s) of tenant %s have been postponed for up to %s%s, and will run by themselves."
                .formatted(
                        postponed.records(),
                        postponed.tenant(),
                        Views.brief(postponed.oldest()),
                        postponed.database() == null ? "" : ", for database " + postponed.database());
    }

    /** Returns a sentence to append for a record that was not found, or the empty text. */
    public static String ofPostponed(Backlog backlog) {
        return backlog.postponed().cases() == 0
                ? ""
                : " It may be among the " + backlog.postponed().cases() + " postponed record(s).";
    }

    static String withoutListener(Backlog backlog) {
        return "No instance is listening, so %s open case(s), %s send(s) and %s postponed record(s) are left waiting."
                .formatted(
                        backlog.total(),
                        backlog.sends().waiting(),
                        backlog.postponed().cases());
    }
}
