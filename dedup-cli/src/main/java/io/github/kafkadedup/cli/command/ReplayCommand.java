package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.decision.Selection;
import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "replay",
        description = "Has the application run cases again. For an UNKNOWN case it asks the reconciler first.")
public final class ReplayCommand extends DecidingCommand {
    @Option(names = "--from-topic", description = "Takes the open cases that the scope's compensation topic names.")
    private boolean fromTopic;

    @Mixin
    private TopicRange range = new TopicRange();

    @Option(
            names = "--value-file",
            paramLabel = "FILE",
            description = "Runs one case with this value in place of its record's.")
    private @Nullable Path valueFile;

    private byte @Nullable [] value;

    @Override
    BulkDecision complete(BulkDecision bulk) {
        return value == null ? bulk : bulk.correctedValue(value);
    }

    @Override
    boolean corrects() {
        return valueFile != null;
    }

    @Override
    Decision decision() {
        return Decision.REPLAY;
    }

    @Override
    Selection select(Operator operator) throws IOException {
        if (valueFile != null) {
            Assert.isTrue(
                    ids.size() == 1, "A corrected value belongs to one case, so --value-file needs exactly one ID");
            value = ValueFile.read(
                    valueFile,
                    operator.show(ids.get(0))
                            .map(detail -> detail.original().value())
                            .orElse(null));
        }
        if (!fromTopic) {
            Assert.isTrue(range.isUnset(), "The options for a broker and for offsets need --from-topic");
            return super.select(operator);
        }
        Assert.isTrue(filter.scope != null && ids.isEmpty(), "--from-topic needs --scope, and takes no case numbers");
        return range.select(operator, operator.scope(filter.scope), filter, terminal());
    }
}
