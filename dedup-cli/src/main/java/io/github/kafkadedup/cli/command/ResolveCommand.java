package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.Decision;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "resolve",
        description = "Settles cases or their doubtful steps by your own word, or has the reconciler asked now.")
@SuppressWarnings("NullAway.Init")
public final class ResolveCommand extends DecidingCommand {
    @Option(
            names = "--as",
            required = true,
            paramLabel = "VERDICT",
            description = "succeeded, discarded, did-not-happen or reconcile.")
    private String as;

    @Option(
            names = "--result",
            paramLabel = "JSON",
            description = "With --as succeeded: what the doubtful step has returned.")
    private @Nullable String result;

    @Override
    BulkDecision complete(BulkDecision bulk) {
        Assert.isTrue(
                result == null || ids.size() == 1, "A result belongs to one case, so --result needs exactly one ID");
        return result == null ? bulk : bulk.stepResult(result);
    }

    @Override
    Decision decision() {
        return switch (as.toLowerCase(Locale.ROOT)) {
            case "succeeded" -> Decision.SUCCEEDED;
            case "discarded" -> Decision.DISCARD;
            case "did-not-happen" -> Decision.DID_NOT_HAPPEN;
            case "reconcile" -> Decision.RECONCILE;
            default ->
                throw new IllegalArgumentException("--as takes succeeded, discarded, did-not-happen or reconcile");
        };
    }
}
