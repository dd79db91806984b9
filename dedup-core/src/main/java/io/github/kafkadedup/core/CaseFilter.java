package io.github.kafkadedup.core;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Selects cases. What is null selects everything.
 *
 * @param errorContains a piece of the recorded error, such as a word of its message
 * @param errorType the whole error up to its first colon, as {@link Case#errorType()} gives it
 * @param differences the names of what differs in a CONFLICT, as its group gives them
 */
public record CaseFilter(
        @Nullable String scope,
        @Nullable Reason reason,
        @Nullable String errorContains,
        @Nullable Instant openedFrom,
        @Nullable Instant openedBefore,
        boolean includeClosed,
        @Nullable String errorType,
        @Nullable String differences,
        @Nullable Standing standing,
        @Nullable String tenant) {
    /** Who moves an open case on. */
    public enum Standing {
        FOR_A_PERSON,
        RECOVERING,
        HELD
    }

    /** Selects cases of any tenant. */
    public CaseFilter(
            @Nullable String scope,
            @Nullable Reason reason,
            @Nullable String errorContains,
            @Nullable Instant openedFrom,
            @Nullable Instant openedBefore,
            boolean includeClosed,
            @Nullable String errorType,
            @Nullable String differences,
            @Nullable Standing standing) {
        this(
                scope,
                reason,
                errorContains,
                openedFrom,
                openedBefore,
                includeClosed,
                errorType,
                differences,
                standing,
                null);
    }

    /** Selects cases with any type of error. */
    public CaseFilter(
            @Nullable String scope,
            @Nullable Reason reason,
            @Nullable String errorContains,
            @Nullable Instant openedFrom,
            @Nullable Instant openedBefore,
            boolean includeClosed) {
        this(scope, reason, errorContains, openedFrom, openedBefore, includeClosed, null, null, null);
    }

    /** Selects the open cases of one scope. */
    public static CaseFilter open(String scope) {
        return new CaseFilter(scope, null, null, null, null, false);
    }

    /** Returns a copy that selects only cases with this reason. */
    public CaseFilter withReason(@Nullable Reason only) {
        return new CaseFilter(
                scope,
                only,
                errorContains,
                openedFrom,
                openedBefore,
                includeClosed,
                errorType,
                differences,
                standing,
                tenant);
    }

    /** Selects the cases of one group, and not those whose error merely begins in the same way. */
    public CaseFilter withErrorType(@Nullable String only) {
        return new CaseFilter(
                scope,
                reason,
                errorContains,
                openedFrom,
                openedBefore,
                includeClosed,
                only,
                differences,
                standing,
                tenant);
    }

    /** Returns a copy that selects only the conflicts of one {@linkplain Operator.Group group}. */
    public CaseFilter withDifferences(@Nullable String only) {
        return new CaseFilter(
                scope,
                reason,
                errorContains,
                openedFrom,
                openedBefore,
                includeClosed,
                errorType,
                only,
                standing,
                tenant);
    }

    /** Returns a copy that selects only the cases that wait for a person, are recovering, or are held. */
    public CaseFilter withStanding(@Nullable Standing only) {
        return new CaseFilter(
                scope,
                reason,
                errorContains,
                openedFrom,
                openedBefore,
                includeClosed,
                errorType,
                differences,
                only,
                tenant);
    }

    /** Returns a copy that selects only one tenant's cases. */
    public CaseFilter withTenant(@Nullable String only) {
        return new CaseFilter(
                scope,
                reason,
                errorContains,
                openedFrom,
                openedBefore,
                includeClosed,
                errorType,
                differences,
                standing,
                only);
    }
}
