package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.key.Text;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(name = "show", description = "Shows one case with its record, its history and what waits behind it.")
public final class ShowCommand extends InboxCommand {
    @Parameters(paramLabel = "ID", description = "The case's number.")
    private long id;

    @Override
    int run(Operator operator) {
        Operator.Detail detail = operator.show(id).orElse(null);
        if (detail == null) {
            terminal().note("There is no case " + id);
            return Invocation.NOT_DONE;
        }
        return print(Views.detail(detail), () -> show(detail), true);
    }

    private void show(Operator.Detail detail) {
        Views.parked(detail.parked()).forEach(this::field);
        field("inbox", detail.status() == null ? "no row" : detail.status().state());
        Original original = detail.original();
        if (original.kept().hasBytes() || original.key() != null || original.value() != null) {
            terminal().line("");
            if (!original.kept().hasBytes()) {
                terminal()
                        .line(
                                "It cannot be replayed: the topic has lost its bytes, and this is only what the listener got.");
            }
            field("Kafka key", text(original.key()));
            original.headers().forEach(header -> field("header", header.name() + ": " + text(header.value())));
            field("value", text(original.value()));
        }
        if (!detail.steps().isEmpty()) {
            terminal().line("");
            terminal().table(Views.steps(detail), "step", "state", "result");
        }
        terminal().line("");
        terminal().table(Views.history(detail), "at", "who", "what", "why");
        if (!detail.behind().isEmpty()) {
            terminal().line("");
            terminal().line("Waiting behind it:");
            terminal().cases(Views.cases(detail.behind()));
        }
    }

    private void field(String name, @Nullable Object value) {
        if (value != null) {
            terminal().line("%-10s %s".formatted(name, value));
        }
    }

    private static String text(byte @Nullable [] bytes) {
        return bytes == null ? "(null)" : Text.of(bytes);
    }
}
