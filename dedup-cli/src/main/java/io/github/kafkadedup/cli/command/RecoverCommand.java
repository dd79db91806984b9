package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Reports;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.operator.Recovery;
import java.time.Instant;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "recover",
        description =
                "Declares that the database has gone back in time, so that the records since then are read again.")
@SuppressWarnings("NullAway.Init")
public final class RecoverCommand extends ScopeChangingCommand {
    @Option(
            names = "--since",
            required = true,
            paramLabel = "TIME",
            description = "The timestamp of the oldest record whose work may be lost, such as 2026-03-01T14:00Z.")
    private Instant since;

    @Override
    int run(Operator operator) {
        ScopeInfo known = operator.scope(scope);
        Recovery planned = operator.recover(scope, since, intent().asDryRun());
        List<String> plan = Reports.of(known, since, planned);
        if (dryRun) {
            return report(planned, plan, true);
        }
        if (!yes && !terminal().confirms(String.join(" ", plan) + " Go on?")) {
            return declined();
        }
        return report(
                operator.recover(scope, since, intent()),
                List.of("Scope " + scope + " reads its records since " + since
                        + " again, as soon as it is running. dedup status shows how far it is."),
                true);
    }
}
