package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.key.KeySource;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "import", description = "Records keys as done that were handled before this library came.")
@SuppressWarnings("NullAway.Init")
public final class ImportCommand extends InboxCommand {
    private static final int AT_A_TIME = 2000;

    @Option(names = "--scope", required = true, description = "The scope that the keys belong to.")
    private String scope;

    @Option(
            names = "--new-scope",
            paramLabel = "KEYS",
            description = "For a scope whose application has never started: message-id or business-key.")
    private @Nullable String newScope;

    @Option(names = "--dry-run", description = "Lists the keys as they are read, and changes nothing.")
    private boolean dryRun;

    @Parameters(paramLabel = "FILE", description = "One key a line, or with --column a CSV file.")
    private Path path;

    @Mixin
    private KeyFile file = new KeyFile();

    private long read;
    private long added;

    @Override
    int run(Operator operator) throws IOException {
        // A first pass, so that a bad line at the end imports nothing.
        file.at(path).read(key -> read++);
        Assert.isTrue(read > 0, "The file has no keys");
        if (dryRun) {
            int parts = newScope == null ? operator.scope(scope).keyParts() : 0;
            Assert.isTrue(
                    parts == 0 || parts == file.parts(), "The keys of scope " + scope + " have " + parts + " parts");
            file.read(json ? terminal()::json : key -> terminal().line(String.join(" | ", key)));
            return Invocation.DONE;
        }
        if (newScope != null) {
            Assert.isTrue(newScope.matches("message-id|business-key"), "--new-scope takes message-id or business-key");
            operator.createScope(
                    scope, newScope.equals("message-id") ? KeySource.MESSAGE_ID : KeySource.BUSINESS_KEY, file.parts());
        }
        List<List<String>> batch = new ArrayList<>();
        file.read(key -> {
            batch.add(key);
            if (batch.size() == AT_A_TIME) {
                store(operator, batch);
            }
        });
        store(operator, batch);
        return print(
                Views.fields("read", read, "new", added, "known", read - added),
                () -> terminal().line(read + " keys read: " + added + " new, " + (read - added) + " known already."),
                true);
    }

    private void store(Operator operator, List<List<String>> batch) {
        try {
            added += operator.importKeys(scope, batch);
        } catch (InboxException e) {
            terminal()
                    .note("Stopped after " + added + " new key(s) of " + read
                            + " read. It is safe to import the file again.");
            throw e;
        }
        batch.clear();
        terminal().progress(() -> added + " of " + read + " keys imported");
    }

    @Override
    String scope() {
        return scope;
    }

    @Override
    boolean needsOneDatabase() {
        return true;
    }
}
