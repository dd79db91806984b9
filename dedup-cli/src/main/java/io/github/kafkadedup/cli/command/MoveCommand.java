package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Databases;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.operator.Move;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "move",
        description = "Takes a tenant's keys, cases and sends to another database, while the application runs.")
@SuppressWarnings("NullAway.Init")
public final class MoveCommand extends ConfirmedCommand {
    @Option(names = "--tenant", required = true, description = "The tenant.")
    private String tenant;

    @Option(
            names = "--from",
            required = true,
            paramLabel = "NAME",
            description = "Its database now. The main one is called main.")
    private String from;

    @Option(names = "--to", required = true, paramLabel = "NAME", description = "Its new database.")
    private String to;

    private Operator target;

    @Override
    int run(Databases databases) {
        target = databases.get(to);
        return run(databases.get(from));
    }

    @Override
    int run(Operator source) {
        Move planned = source.move(tenant, target, intent().asDryRun());
        String plan = "This takes %s from %s to %s. The tenant's records then wait until Tenants.databaseOf names %3$s."
                .formatted(what(planned), from, to);
        if (dryRun) {
            return report(planned, List.of(plan), true);
        }
        if (!yes && !terminal().confirms(plan + " Go on?")) {
            return declined();
        }
        Move moved = source.move(tenant, target, intent());
        return report(
                moved,
                List.of(
                        "Moved " + what(moved) + ".",
                        "Now copy the tenant's own rows, and then have Tenants.databaseOf name " + to + "."),
                true);
    }

    private String what(Move move) {
        return "%s key(s), %s case(s) and %s send(s) of %s".formatted(move.keys(), move.cases(), move.sends(), tenant);
    }

    @Override
    @Nullable
    String scope() {
        return null;
    }
}
