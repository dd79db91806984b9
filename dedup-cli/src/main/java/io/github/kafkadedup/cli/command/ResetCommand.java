package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Reports;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.operator.Reset;
import java.util.List;
import picocli.CommandLine.Command;

@Command(
        name = "reset",
        description = "Forgets a scope's keys and closed cases, so that a rewind runs every record again.")
public final class ResetCommand extends ScopeChangingCommand {
    private boolean mainIsReset;

    @Override
    int run(Operator operator) {
        ScopeInfo known = operator.scope(scope);
        if (known.database() != null && !mainIsReset) {
            terminal()
                    .note(
                            "A tenants' database is reset only together with the main one, which knows whether the scope is running. Give each with a --url");
            return Invocation.NOT_DONE;
        }
        try {
            Reset planned = operator.reset(scope, intent().asDryRun());
            terminal().note(Reports.warning(known, planned));
            if (!yes && !dryRun && !isConfirmed(planned)) {
                return declined();
            }
            Reset reset = dryRun ? planned : operator.reset(scope, intent());
            mainIsReset = true;
            return report(reset, List.of(Reports.of(scope, reset, !dryRun)), true);
        } catch (IllegalStateException inUse) {
            terminal().note(String.valueOf(inUse.getMessage()));
            return Invocation.NOT_DONE;
        }
    }

    private boolean isConfirmed(Reset planned) {
        String plan = Reports.of(scope, planned, false);
        return planned.outsideEffects()
                ? terminal().ask(plan + " To go on, type the scope's name:").equals(scope)
                : terminal().confirms(plan + " Go on?");
    }
}
