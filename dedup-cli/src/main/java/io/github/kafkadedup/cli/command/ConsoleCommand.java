package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.console.ConsoleApi;
import io.github.kafkadedup.cli.console.ConsoleServer;
import io.github.kafkadedup.cli.view.Databases;
import io.github.kafkadedup.core.Operator;
import java.io.IOException;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "console", description = "Serves a page for looking at cases and deciding them, to this machine only.")
public final class ConsoleCommand extends InboxCommand {
    @Option(names = "--port", description = "Default: any free port.")
    private int port;

    @Option(names = "--who", description = "The name that the page suggests. Each person can give their own.")
    private String who = "";

    @Override
    @Nullable
    String scope() {
        return null;
    }

    @Override
    int run(Operator operator) throws IOException, InterruptedException {
        return run(Databases.of(operator));
    }

    @Override
    int run(Databases databases) throws IOException, InterruptedException {
        try (ConsoleServer server = new ConsoleServer(new ConsoleApi(databases, who), port)) {
            print(Map.of("link", server.link()), () -> terminal().line(server.link()), true);
            terminal().note("Open that link. It holds the token, so keep it to yourself. Ctrl-C stops the console.");
            Thread.currentThread().join();
        }
        return Invocation.DONE;
    }
}
