package io.github.kafkadedup.cli;

import io.github.kafkadedup.cli.command.CasesCommand;
import io.github.kafkadedup.cli.command.ConsoleCommand;
import io.github.kafkadedup.cli.command.EraseCommand;
import io.github.kafkadedup.cli.command.FindCommand;
import io.github.kafkadedup.cli.command.HistoryCommand;
import io.github.kafkadedup.cli.command.ImportCommand;
import io.github.kafkadedup.cli.command.Invocation;
import io.github.kafkadedup.cli.command.MoveCommand;
import io.github.kafkadedup.cli.command.PurgeCommand;
import io.github.kafkadedup.cli.command.RecoverCommand;
import io.github.kafkadedup.cli.command.ReplayCommand;
import io.github.kafkadedup.cli.command.ResetCommand;
import io.github.kafkadedup.cli.command.ResolveCommand;
import io.github.kafkadedup.cli.command.SchemaCommand;
import io.github.kafkadedup.cli.command.SendsCommand;
import io.github.kafkadedup.cli.command.ShowCommand;
import io.github.kafkadedup.cli.command.StatusCommand;
import io.github.kafkadedup.cli.view.Terminal;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.Map;
import java.util.NoSuchElementException;
import picocli.CommandLine;
import picocli.CommandLine.Command;

/** The entry point. Whatever goes wrong ends as one line and an exit code. */
@Command(
        name = "dedup",
        description = "Looks into a kafka-dedup inbox and decides its cases.",
        scope = CommandLine.ScopeType.INHERIT,
        mixinStandardHelpOptions = true,
        version = "kafka-dedup 0.1.0",
        exitCodeListHeading = "%nExit codes:%n",
        exitCodeList = {
            "0:Done",
            "1:Nothing was found, a decision was refused, or you said no",
            "2:A mistake in the command or its input",
            "3:The database or the broker did not answer"
        },
        subcommands = {
            StatusCommand.class,
            FindCommand.class,
            CasesCommand.class,
            ShowCommand.class,
            ReplayCommand.class,
            ResolveCommand.class,
            SendsCommand.class,
            EraseCommand.class,
            ResetCommand.class,
            RecoverCommand.class,
            MoveCommand.class,
            HistoryCommand.class,
            PurgeCommand.class,
            SchemaCommand.class,
            ImportCommand.class,
            ConsoleCommand.class
        })
public final class Dedup implements Invocation {
    private final Terminal terminal;
    private final Map<String, String> environment;

    private Dedup(Terminal terminal, Map<String, String> environment) {
        this.terminal = terminal;
        this.environment = environment;
    }

    @Override
    public Terminal terminal() {
        return terminal;
    }

    @Override
    public Map<String, String> environment() {
        return environment;
    }

    public static void main(String[] arguments) {
        System.exit(run(new Terminal(System.in, System.out, System.err), System.getenv(), arguments));
    }

    static int run(Terminal terminal, Map<String, String> environment, String... arguments) {
        return new CommandLine(new Dedup(terminal, environment))
                .setCaseInsensitiveEnumValuesAllowed(true)
                // A key may begin with an at sign.
                .setExpandAtFiles(false)
                .setOut(terminal.help())
                .registerConverter(Instant.class, Dedup::instant)
                .setParameterExceptionHandler((mistake, given) -> {
                    terminal.note(mistake.getMessage() + ". See: "
                            + mistake.getCommandLine().getCommandSpec().qualifiedName() + " --help");
                    return BAD_INPUT;
                })
                .setExecutionExceptionHandler((failure, command, parsed) -> {
                    terminal.note(String.valueOf(failure.getMessage()).replaceAll("\\s*\\R\\s*", " "));
                    if (failure instanceof NoSuchElementException) {
                        return NOT_DONE;
                    }
                    return failure instanceof IllegalArgumentException || failure instanceof IllegalStateException
                            ? BAD_INPUT
                            : NO_ANSWER;
                })
                .execute(arguments);
    }

    private static Instant instant(String text) {
        try {
            return OffsetDateTime.parse(text).toInstant();
        } catch (DateTimeParseException e) {
            throw new CommandLine.TypeConversionException(
                    "'" + text + "' is not a time with a zone, such as 2026-03-01T14:00Z");
        }
    }
}
