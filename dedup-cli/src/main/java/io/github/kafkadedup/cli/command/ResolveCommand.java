package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.core.Decision;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "resolve", description = "Settles cases by your own word, or has the reconciler asked now.")
@SuppressWarnings("NullAway.Init")
public final class ResolveCommand extends DecidingCommand {
    @Option(
            names = "--as",
            required = true,
            paramLabel = "VERDICT",
            description = "succeeded, discarded, did-not-happen or reconcile.")
    private String as;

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
