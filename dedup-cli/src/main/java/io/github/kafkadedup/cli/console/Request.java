package io.github.kafkadedup.cli.console;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.operator.Intent;
import java.time.Instant;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** The fields of all requests. Each reads those that it needs. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Request(
        @Nullable String database,
        @Nullable String scope,
        @Nullable String tenant,
        CaseFilter.@Nullable Standing standing,
        @Nullable Reason reason,
        @Nullable String error,
        @Nullable String differences,
        @Nullable String text,
        @Nullable String kafkaKey,
        @Nullable Instant before,
        @Nullable Long after,
        @Nullable Long id,
        @Nullable Integer attempt,
        @Nullable Boolean contested,
        @Nullable Integer decisions,
        @Nullable Decision decision,
        @Nullable String result,
        byte @Nullable [] value,
        @Nullable String job,
        @Nullable String who,
        @Nullable String why,
        @Nullable Double rate) {

    CaseFilter filter() {
        return CaseFilter.open(required(scope))
                .withTenant(tenant)
                .withStanding(standing)
                .withReason(reason)
                .withErrorType(error)
                .withDifferences(differences);
    }

    Intent intent() {
        return Intent.of(requireNonNullElse(who, "").strip(), requireNonNullElse(why, ""));
    }

    static <T> T required(@Nullable T field) {
        Assert.isTrue(field != null, "The request lacks a field");
        return field;
    }
}
