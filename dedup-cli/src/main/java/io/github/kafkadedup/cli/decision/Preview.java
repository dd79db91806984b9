package io.github.kafkadedup.cli.decision;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.key.KeySource;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** A dry run of a decision. Confirming it decides the cases that it showed, as it showed them, and no others. */
public final class Preview {
    private static final int MOST_TYPES = 5;

    private final Operator operator;
    private final Selection selection;
    private final Decision decision;
    private final Map<Long, Shown> shown = new HashMap<>();
    private final Map<String, Long> errorTypes = new TreeMap<>();
    private final Map<Decision.Result, Long> tally;
    private final List<String> earlierDecisions;
    private boolean anyBesideItsKey;
    private boolean anyUnread;
    private boolean anyCall;
    private boolean anyWhole;
    private final Set<String> steps = new TreeSet<>();

    private record Shown(Reason reason, int attempt, boolean contested, int decisions) {
        Case of(Case now) {
            return now.asSeen(reason, attempt, contested, decisions);
        }
    }

    public Preview(Operator operator, Selection selection, Decision decision, BulkDecision bulk, boolean corrects) {
        this.operator = operator;
        this.selection = selection;
        this.decision = decision;
        bulk.dryRun(true);
        selection.forEach(parked -> {
            shown.put(
                    parked.id(), new Shown(parked.reason(), parked.attempt(), parked.contested(), parked.decisions()));
            if (bulk.submit(parked) == Decision.Result.APPLIED) {
                boolean besideItsKey = parked.reason() == Reason.CONFLICT || parked.reason() == Reason.NO_KEY;
                // A corrected record runs under the key that it then has.
                anyBesideItsKey |= besideItsKey && !corrects;
                anyUnread |= !besideItsKey && parked.key().source() == KeySource.NONE;
                anyCall |= parked.isCall();
                anyWhole |= parked.step() == null;
                if (parked.step() != null && steps.size() < MOST_TYPES) {
                    steps.add(parked.step());
                }
                errorTypes.merge(parked.errorType(), 1L, Long::sum);
            }
        });
        tally = bulk.tally();
        earlierDecisions = bulk.earlierDecisions();
    }

    public Map<Decision.Result, Long> tally() {
        return tally;
    }

    public long applicable() {
        return tally.getOrDefault(Decision.Result.APPLIED, 0L);
    }

    public List<String> earlierDecisions() {
        return earlierDecisions;
    }

    /** Returns what a person should know before confirming, or null where nothing can go wrong. */
    public @Nullable String warning() {
        String unread = anyUnread
                ? " The key of a record that could not be read is not known, so a copy of that one may still run."
                : "";
        String warning = switch (decision) {
            case DID_NOT_HAPPEN ->
                (anyWhole || steps.isEmpty() ? "They" : "Only the step " + String.join(" or ", steps))
                        + " will run again" + (anyCall ? ", a call when its caller retries" : "")
                        + ". If one did happen, it happens twice.";
            case DISCARD -> "They will never run, and their records are erased." + unread;
            case SUCCEEDED ->
                (anyWhole || steps.isEmpty()
                                ? "They will count as done without running, and their records are erased." + unread
                                : "")
                        + (steps.isEmpty()
                                ? ""
                                : (anyWhole ? " Where the doubt is about a step, only" : "Only") + " the step "
                                        + String.join(" or ", steps)
                                        + " will count as done, and the rest of the work will run.");
            case REPLAY ->
                anyBesideItsKey ? "A CONFLICT or NO_KEY record runs without the protection of its key." : null;
            case RECONCILE -> null;
        };
        return warning == null || errorTypes.size() < 2
                ? warning
                : warning + " They have " + errorTypes.size() + " types of error: "
                        + errorTypes.entrySet().stream()
                                .limit(MOST_TYPES)
                                .map(type -> type.getValue() + " " + type.getKey())
                                .collect(joining(", "))
                        + (errorTypes.size() > MOST_TYPES ? " and more." : ".");
    }

    /** Hands each case over once, as it was shown. One that has changed or left the selection since is then refused. */
    public Selection confirmed() {
        return visitor -> {
            selection.forEach(parked -> {
                Shown then = shown.remove(parked.id());
                if (then != null) {
                    visitor.accept(then.of(parked));
                }
            });
            shown.forEach((id, then) -> operator.get(id).map(then::of).ifPresent(visitor));
        };
    }
}
