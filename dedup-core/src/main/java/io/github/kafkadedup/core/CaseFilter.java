package io.github.kafkadedup.core;

import static java.util.stream.Collectors.joining;

import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Selects cases. What is null selects everything.
 *
 * @param errorContains a piece of the recorded error, such as a word of its message
 * @param errorType the whole error up to its first colon, as {@link Operator.Group#error()} gives it
 */
public record CaseFilter(
        @Nullable String scope,
        @Nullable Reason reason,
        @Nullable String errorContains,
        @Nullable Instant openedFrom,
        @Nullable Instant openedBefore,
        boolean includeClosed,
        @Nullable String errorType) {

    /** Selects cases with any type of error. */
    public CaseFilter(
            @Nullable String scope,
            @Nullable Reason reason,
            @Nullable String errorContains,
            @Nullable Instant openedFrom,
            @Nullable Instant openedBefore,
            boolean includeClosed) {
        this(scope, reason, errorContains, openedFrom, openedBefore, includeClosed, null);
    }

    /** Selects the open cases of one scope. */
    public static CaseFilter open(String scope) {
        return new CaseFilter(scope, null, null, null, null, false);
    }

    public CaseFilter withReason(@Nullable Reason only) {
        return new CaseFilter(scope, only, errorContains, openedFrom, openedBefore, includeClosed, errorType);
    }

    /** Selects the cases of one group, and not those whose error merely begins in the same way. */
    public CaseFilter withGroup(Operator.Group group) {
        return new CaseFilter(
                scope, group.reason(), errorContains, openedFrom, openedBefore, includeClosed, group.error());
    }

    /** Returns an SQL condition, and appends its parameters to the list. */
    String condition(List<Object> arguments) {
        Map<String, @Nullable Object> tests = new LinkedHashMap<>();
        tests.put("scope = ?", scope);
        tests.put("reason = ?", reason);
        tests.put("POSITION(? IN error) > 0", errorContains);
        tests.put(CaseTable.WITHOUT_MESSAGE.formatted("error") + " = ?", errorType);
        tests.put("opened_ms >= ?", openedFrom == null ? null : openedFrom.toEpochMilli());
        tests.put("opened_ms < ?", openedBefore == null ? null : openedBefore.toEpochMilli());
        tests.values().removeIf(Objects::isNull);
        arguments.addAll(tests.values());
        return Stream.concat(Stream.of(includeClosed ? "1 = 1" : "closed_ms IS NULL"), tests.keySet().stream())
                .collect(joining(" AND "));
    }
}
