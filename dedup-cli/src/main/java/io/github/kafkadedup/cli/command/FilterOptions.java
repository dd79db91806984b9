package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Reason;
import java.time.Instant;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Option;

/** The options that select cases. */
final class FilterOptions {
    @Option(names = "--scope", description = "The cases of this scope.")
    @Nullable
    String scope;

    @Option(names = "--tenant", description = "Only this tenant's.")
    @Nullable
    String tenant;

    @Option(names = "--reason", description = "Only with this reason: ${COMPLETION-CANDIDATES}.")
    @Nullable
    Reason reason;

    @Option(names = "--error", paramLabel = "TEXT", description = "Only where the error has this text.")
    @Nullable
    String error;

    @Option(
            names = "--error-type",
            paramLabel = "CLASS",
            description = "Only where the error is exactly this, up to its first colon.")
    @Nullable
    String errorType;

    @Option(
            names = "--differences",
            paramLabel = "NAMES",
            description = "Only conflicts that differ in exactly this, as cases --groups gives it.")
    @Nullable
    String differences;

    @Option(names = "--since", paramLabel = "TIME", description = "Only from this time on, such as 2026-03-01T14:00Z.")
    @Nullable
    Instant since;

    @Option(names = "--until", paramLabel = "TIME", description = "Only before this time.")
    @Nullable
    Instant until;

    CaseFilter filter(boolean includeClosed) {
        return new CaseFilter(scope, reason, error, since, until, includeClosed, errorType, differences, null, tenant);
    }

    /** Applies all but the times, which on a topic are those of its records. */
    boolean admits(Case parked) {
        Assert.isTrue(differences == null, "--differences goes with neither case numbers nor --from-topic");
        return (scope == null || scope.equals(parked.scope()))
                && (tenant == null || tenant.equals(parked.tenant()))
                && (reason == null || reason == parked.reason())
                && (error == null || parked.error().contains(error))
                && (errorType == null || errorType.equals(parked.errorType()));
    }
}
