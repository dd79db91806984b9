package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.CaseViews;
import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.content.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "show",
        description =
                "Shows one case with its record, its history, what waits behind it, and what each decision would do.")
public final class ShowCommand extends InboxCommand {
    @Parameters(paramLabel = "ID", description = "The case's number.")
    private long id;

    @Option(
            names = "--save-value",
            paramLabel = "FILE",
            description = "Writes the record's value to a new file, to be corrected for replay --value-file.")
    private @Nullable Path valueFile;

    @Override
    int run(Operator operator) {
        Operator.Detail detail = operator.show(id).orElse(null);
        if (detail == null) {
            terminal().note("There is no case " + id);
            return Invocation.NOT_DONE;
        }
        if (valueFile != null) {
            save(detail.original().value(), valueFile);
        }
        CaseViews views = new CaseViews(operator);
        return print(views.detail(detail), () -> show(views, detail), true);
    }

    private void save(byte @Nullable [] value, Path file) {
        Assert.isTrue(value != null, "Case " + id + " has no value to save");
        try {
            Files.write(file, value, StandardOpenOption.CREATE_NEW);
        } catch (IOException e) {
            throw new IllegalArgumentException(
                    "Cannot write " + file + ". Name a file that does not exist yet, in a folder that does", e);
        }
    }

    private void show(CaseViews views, Operator.Detail detail) {
        views.parked(detail.parked()).forEach(this::field);
        field("inbox", detail.status() == null ? "no row" : detail.status().state());
        Original original = detail.original();
        if (original.kept().hasBytes() || original.key() != null || original.value() != null) {
            terminal().line("");
            if (!original.kept().hasBytes()) {
                terminal()
                        .line(
                                "It cannot be replayed: the topic has lost its bytes, and this is only what the listener got.");
            }
            show(original);
        }
        if (detail.parked().isOpen() && detail.parked().reason() == Reason.CONFLICT) {
            show(detail.conflict());
        }
        if (!detail.steps().isEmpty()) {
            terminal().line("");
            terminal().table(CaseViews.steps(detail), "step", "state", "result");
        }
        terminal().line("");
        terminal().table(Views.history(detail.history()), "at", "who", "what", "why");
        if (!detail.behind().isEmpty()) {
            terminal().line("");
            terminal().line("Waiting behind it:");
            terminal().cases(views.cases(detail.behind()));
        }
        detail.choices().forEach((decision, meaning) -> {
            terminal().line("");
            terminal().line("dedup " + command(decision));
            terminal().line("    " + meaning);
        });
    }

    private String command(Decision decision) {
        return switch (decision) {
            case REPLAY -> "replay " + id;
            case DISCARD -> "resolve " + id + " --as discarded";
            default ->
                "resolve " + id + " --as "
                        + decision.name().toLowerCase(Locale.ROOT).replace('_', '-');
        };
    }

    private void show(Original record) {
        field("Kafka key", text(record.key()));
        record.headers().forEach(header -> field("header", header.name() + ": " + text(header.value())));
        field("value", text(record.value()));
    }

    private void show(@Nullable Conflict conflict) {
        terminal().line("");
        terminal().line(CaseViews.summary(conflict));
        if (conflict == null) {
            return;
        }
        if (conflict.first().kept().hasBytes()) {
            show(conflict.first());
        }
        if (!conflict.differences().isEmpty()) {
            terminal().line("");
            terminal()
                    .table(
                            conflict.differences().stream()
                                    .map(each -> Views.fields(
                                            "field", each.field(), "first", each.first(), "this", each.second()))
                                    .toList(),
                            "field",
                            "first",
                            "this");
        }
        String cure = CaseViews.cure(conflict.names());
        if (cure != null) {
            terminal()
                    .line("If that makes no difference to the operation, add " + cure
                            + ". Such cases then close by themselves.");
        }
    }

    private void field(String name, @Nullable Object value) {
        if (value != null) {
            terminal().line("%-11s %s".formatted(name, value));
        }
    }

    private static String text(byte @Nullable [] bytes) {
        return bytes == null ? "(null)" : Text.of(bytes);
    }

    @Override
    @Nullable
    String scope() {
        return null;
    }

    @Override
    boolean needsOneDatabase() {
        return true;
    }
}
