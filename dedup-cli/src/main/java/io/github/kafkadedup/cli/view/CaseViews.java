package io.github.kafkadedup.cli.view;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.operator.CaseLine;
import io.github.kafkadedup.core.operator.Conflict;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Cases as the fields that tables, JSON and the console all show. */
public record CaseViews(Operator operator) {
    public List<Map<String, @Nullable Object>> cases(List<Case> cases) {
        return operator.describe(cases).stream().map(CaseViews::line).toList();
    }

    public Map<String, @Nullable Object> parked(Case parked) {
        return cases(List.of(parked)).get(0);
    }

    private static Map<String, @Nullable Object> line(CaseLine line) {
        Case parked = line.parked();
        Case.Event ending = line.ending();
        Map<String, @Nullable Object> view = Views.fields(
                "id", parked.id(), "scope", parked.scope(), "tenant", parked.tenant(), "reason", parked.reason());
        view.putAll(Views.fields(
                "key", parked.key().label(), "keyHash", parked.key().hash(), "messageId", parked.messageId()));
        view.putAll(Views.fields("position", parked.position(), "attempt", parked.attempt(), "step", parked.step()));
        view.putAll(Views.fields(
                "contested", parked.contested(), "decisions", parked.decisions(), "opened", parked.opened()));
        view.putAll(Views.fields("next", next(parked), "waitsBehind", line.waitsBehind()));
        view.putAll(Views.fields("due", parked.isOpen() ? parked.due() : null, "closed", parked.closed()));
        view.put("ended", ending == null ? null : ending(ending));
        view.put("differences", line.differences().isEmpty() ? null : line.differences());
        view.putAll(Views.fields("payload", Views.lower(parked.kept()), "error", parked.error()));
        return view;
    }

    private static String ending(Case.Event last) {
        String what = switch (last.action()) {
            case "closed" -> last.note();
            case "discard" -> "discarded";
            default -> last.action();
        };
        return last.actor().equals("dedup")
                ? what.replaceAll("^succeeded$", "ran and succeeded")
                : what + ", by " + last.actor();
    }

    private static String next(Case parked) {
        if (!parked.isOpen()) {
            return "closed";
        }
        if (parked.waitsForPerson()) {
            return parked.contested() ? "a person: CONTESTED" : "a person";
        }
        if (parked.due() == null) {
            return "its turn";
        }
        Duration wait = Duration.between(Instant.now(), parked.due());
        return wait.toSeconds() < 1 ? "the worker" : "the worker, in " + Views.brief(wait);
    }

    public Map<String, @Nullable Object> found(Operator.Found found) {
        return Views.fields("keys", found.keys().stream().map(Views::key).toList(), "cases", cases(found.cases()));
    }

    public List<Map<String, @Nullable Object>> groups(CaseFilter filter) {
        return operator.groups(filter).stream().map(CaseViews::group).toList();
    }

    private static Map<String, @Nullable Object> group(Operator.Group group) {
        Map<String, @Nullable Object> view =
                Views.fields("cases", group.cases(), "reason", group.reason(), "error", group.error());
        view.putAll(Views.fields("differences", group.differences(), "cure", cure(group.differences())));
        return view;
    }

    /** Returns the attribute to paste, or null. */
    public static @Nullable String cure(String differences) {
        List<String> names = Conflict.cure(differences);
        String quoted = names.stream().map(name -> '"' + name + '"').collect(Collectors.joining(", "));
        return names.isEmpty() ? null : "ignore = " + (names.size() == 1 ? quoted : "{" + quoted + "}");
    }

    public Map<String, @Nullable Object> detail(Operator.Detail detail) {
        Map<String, @Nullable Object> view = parked(detail.parked());
        view.put("inbox", detail.status() == null ? null : Views.key(detail.status()));
        view.putAll(Views.record(detail.original()));
        view.put(
                "conflict",
                detail.parked().isOpen() && detail.parked().reason() == Reason.CONFLICT
                        ? conflict(detail.conflict())
                        : null);
        view.putAll(Views.fields("choices", detail.choices(), "steps", steps(detail)));
        view.putAll(Views.fields("history", Views.history(detail.history()), "behind", cases(detail.behind())));
        return view;
    }

    private static Map<String, @Nullable Object> conflict(@Nullable Conflict conflict) {
        Map<String, @Nullable Object> view = Views.fields("summary", summary(conflict));
        view.put("firstPosition", conflict == null ? null : conflict.firstPosition());
        view.put(
                "first",
                conflict == null || !conflict.first().kept().hasBytes() ? null : Views.record(conflict.first()));
        view.put("differences", conflict == null ? List.of() : conflict.differences());
        view.put("cure", conflict == null ? null : cure(conflict.names()));
        return view;
    }

    public static String summary(@Nullable Conflict conflict) {
        if (conflict == null) {
            return "There is no first record to show. If the case has one, the application compares the two when it next starts.";
        }
        if (!conflict.differences().isEmpty()) {
            return "It differs from the first record with its key, which stood at " + conflict.firstPosition() + ".";
        }
        return conflict.first().kept().hasBytes()
                ? "No difference from the first record, at " + conflict.firstPosition()
                        + ", can be shown. The error says why it is a case."
                : "The first record is gone: its topic no longer had it, or it was erased. So the two cannot be compared.";
    }

    public static List<Map<String, @Nullable Object>> steps(Operator.Detail detail) {
        return detail.steps().stream()
                .map(step -> Views.fields(
                        "step",
                        step.name(),
                        "state",
                        step.state(),
                        "hasResult",
                        step.hasResult(),
                        "result",
                        step.result()))
                .toList();
    }
}
