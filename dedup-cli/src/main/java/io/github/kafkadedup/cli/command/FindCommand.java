package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.CaseViews;
import io.github.kafkadedup.cli.view.Reports;
import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.ScopeInfo;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "find", description = "Says what became of a message id or a business key.")
@SuppressWarnings("NullAway.Init")
public final class FindCommand extends InboxCommand {
    @Option(names = "--scope", description = "Only this scope.")
    private @Nullable String scope;

    @Option(names = "--tenant", description = "The tenant, which is a key's first part.")
    private @Nullable String tenant;

    @Option(names = "--partial", description = "Looks for a piece of a key. This reads the whole scope.")
    private boolean partial;

    @Parameters(
            arity = "1..*",
            paramLabel = "PART",
            description = "A message id, each part of a business key, or a key from a log line.")
    private List<String> parts;

    @Override
    int run(Operator operator) {
        List<Map<String, @Nullable Object>> keys = new ArrayList<>();
        List<Map<String, @Nullable Object>> cases = new ArrayList<>();
        List<ScopeInfo> scopes = scope == null ? operator.scopes() : List.of(operator.scope(scope));
        List<String> whole =
                Stream.concat(Stream.ofNullable(tenant), parts.stream()).toList();
        for (ScopeInfo each : scopes) {
            Operator.Found found = partial
                    ? operator.search(each.name(), String.join(" | ", whole))
                    : operator.find(each.name(), whole);
            found.keys().forEach(key -> keys.add(Views.key(key)));
            cases.addAll(new CaseViews(operator).cases(found.cases()));
        }
        boolean any = !keys.isEmpty() || !cases.isEmpty();
        List<String> meanings = any
                ? List.of()
                : scopes.stream()
                        .map(each -> each.name() + ": " + each.meaningOfNoMatch()
                                + Reports.ofPostponed(operator.backlog(each.name(), tenant)))
                        .toList();
        return print(
                Views.fields("keys", keys, "cases", cases, "partial", partial, "meaning", meanings),
                () -> {
                    if (partial && any) {
                        terminal().line("Partial matches, which may be other keys than the one that you mean:");
                    }
                    if (!keys.isEmpty()) {
                        terminal().table(keys, "scope", "key", "state", "attempt", "changed", "position");
                    }
                    if (!cases.isEmpty()) {
                        terminal().line("");
                        terminal().cases(cases);
                    }
                    if (!any) {
                        terminal()
                                .note(
                                        partial
                                                ? "No key has those words."
                                                : "No key is exactly that. --partial looks for a piece of one.");
                        meanings.forEach(terminal()::note);
                    }
                },
                any);
    }

    @Override
    @Nullable
    String scope() {
        return scope;
    }

    @Override
    int exitCode(List<Integer> ofEach) {
        return Collections.min(ofEach);
    }
}
