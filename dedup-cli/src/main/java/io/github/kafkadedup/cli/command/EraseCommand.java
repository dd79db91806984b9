package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Reports;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.operator.Erasure;
import io.github.kafkadedup.core.operator.Intent;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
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
public final class EraseCommand extends ConfirmedCommand {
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

    @Override
    int run(Operator operator) throws IOException {
        Function<Intent, Erasure> erase = selection(operator);
        Intent intent = dryRun ? intent().asDryRun() : intent();
        if (!yes && !dryRun) {
            Erasure planned = erase.apply(intent().asDryRun());
            Reports.of(planned, false).forEach(terminal()::note);
            if (planned.keys() + planned.cases() == 0) {
                return Invocation.NOT_DONE;
            }
            if (!terminal().confirms(Reports.warning(planned) + " Go on?")) {
                return declined();
            }
            intent = intent.confirming(planned);
        }
        Erasure erasure = erase.apply(intent);
        List<String> lines = new ArrayList<>(Reports.of(erasure, !dryRun));
        if (dryRun) {
            lines.add(Reports.warning(erasure));
        }
        return report(erasure, lines, erasure.running() + erasure.notFound() == 0);
    }

    private Function<Intent, Erasure> selection(Operator operator) throws IOException {
        Assert.isTrue(
                Stream.of(typed.isEmpty() ? null : typed, path, kafkaKey)
                                .filter(Objects::nonNull)
                                .count()
                        == 1,
                "Say what to erase in one way: keys, --file or --kafka-key");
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
        return intent -> operator.erase(scope, keys, intent);
    }
}
