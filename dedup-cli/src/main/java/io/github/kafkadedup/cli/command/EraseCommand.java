package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Reports;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.operator.Erasure;
import io.github.kafkadedup.core.operator.Intent;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "erase",
        description =
                "Removes all readable traces of some keys, and keeps their hashes, so that a copy is still a duplicate.")
public final class EraseCommand extends ScopeChangingCommand {
    @Parameters(paramLabel = "KEY", description = "A key as find takes it, or several keys, each as one argument.")
    private List<String> typed = new ArrayList<>();

    @Option(names = "--file", paramLabel = "FILE", description = "One key a line, or with --column a CSV file.")
    private @Nullable Path path;

    @Mixin
    private KeyFile file = new KeyFile();

    @Option(
            names = "--kafka-key",
            paramLabel = "TEXT",
            description = "All records with this Kafka key. This reads the whole scope.")
    private @Nullable String kafkaKey;

    @Option(names = "--tenant", description = "All that this tenant has. This reads the whole scope.")
    private @Nullable String tenant;

    private final List<Erasure> erasures = new ArrayList<>();
    private final List<Integer> given = new ArrayList<>();
    private int selected = 1;
    private boolean wasDeclined;

    /** A key is in one database, so the others do not know it. */
    @Override
    int exitCode(List<Integer> ofEach) {
        // Words that are one key where that is known are several elsewhere.
        boolean allFound = !erasures.isEmpty()
                && given.stream().mapToLong(keys -> keys).sum()
                                - erasures.stream().mapToLong(Erasure::notFound).sum()
                        >= Collections.min(given);
        return allFound && !wasDeclined && erasures.stream().allMatch(each -> each.running() == 0)
                ? Invocation.DONE
                : Invocation.NOT_DONE;
    }

    @Override
    int run(Operator operator) throws IOException {
        Function<Intent, Erasure> erase = selection(operator);
        Intent intent = dryRun ? intent().asDryRun() : intent();
        if (!yes && !dryRun) {
            Erasure planned = erase.apply(intent().asDryRun());
            Reports.of(planned, false).forEach(terminal()::note);
            if (planned.keys() + planned.cases() + planned.postponed() == 0) {
                return Invocation.NOT_DONE;
            }
            if (!terminal().confirms(Reports.warning(planned) + " Go on?")) {
                wasDeclined = true;
                return declined();
            }
            intent = intent.confirming(planned);
        }
        Erasure erasure = erase.apply(intent);
        erasures.add(erasure);
        given.add(selected);
        List<String> lines = new ArrayList<>(Reports.of(erasure, !dryRun));
        if (dryRun) {
            lines.add(Reports.warning(erasure));
        }
        return report(erasure, lines, erasure.running() + erasure.notFound() == 0);
    }

    private Function<Intent, Erasure> selection(Operator operator) throws IOException {
        Assert.isTrue(
                Stream.of(typed.isEmpty() ? null : typed, path, kafkaKey, tenant)
                                .filter(Objects::nonNull)
                                .count()
                        == 1,
                "Say what to erase in one way: keys, --file, --kafka-key or --tenant");
        String owner = tenant;
        if (owner != null) {
            return intent -> operator.eraseTenant(scope, owner, intent);
        }
        String whole = kafkaKey;
        if (whole != null) {
            return intent -> operator.eraseKafkaKey(scope, whole, intent);
        }
        List<List<String>> keys = new ArrayList<>();
        if (path != null) {
            file.at(path).read(keys::add);
            Assert.notEmpty(keys, "The file has no keys");
        } else if (!operator.find(scope, typed).isEmpty()) {
            keys.add(typed);
        } else {
            typed.forEach(key -> keys.add(List.of(key)));
        }
        selected = keys.size();
        return intent -> operator.erase(scope, keys, intent);
    }
}
