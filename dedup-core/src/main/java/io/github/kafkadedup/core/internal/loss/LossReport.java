package io.github.kafkadedup.core.internal.loss;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.operator.Loss;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.function.ToLongFunction;

/** Says what a loss has taken, for the log and the history. */
final class LossReport {
    private static final int MOST_NAMED = 5;

    private LossReport() {}

    /** Takes the time of the last check that the database still has, or 0. */
    static String of(Loss loss, long wholeUntil, Effects effects) {
        StringBuilder text = new StringBuilder(
                "The database has gone back in time. The work of up to " + loss.records() + " record(s) is lost");
        text.append(offsets(loss, Loss.Stretch::from, Loss.Stretch::to)).append(". They are read again");
        text.append(
                effects == Effects.TRANSACTIONAL
                        ? ". "
                        : ", and their outside effects are in doubt, as are those of open cases. ");
        if (loss.gone() > 0) {
            text.append("The topics no longer have " + loss.gone() + " of them"
                    + offsets(loss, Loss.Stretch::from, Loss.Stretch::keptFrom) + ". ");
        }
        return text + "Erasures and decisions "
                + (wholeUntil == 0
                        ? "since the backup"
                        : "after " + Instant.ofEpochMilli(wholeUntil).truncatedTo(ChronoUnit.SECONDS))
                + " may have been undone";
    }

    private static String offsets(Loss loss, ToLongFunction<Loss.Stretch> from, ToLongFunction<Loss.Stretch> to) {
        List<String> all = loss.stretches().stream()
                .filter(each -> from.applyAsLong(each) < to.applyAsLong(each))
                .map(each -> "%s/%s at %s to %s"
                        .formatted(each.topic(), each.partition(), from.applyAsLong(each), to.applyAsLong(each) - 1))
                .toList();
        return all.isEmpty()
                ? ""
                : " (" + String.join(", ", all.subList(0, Math.min(MOST_NAMED, all.size())))
                        + (all.size() > MOST_NAMED ? ", and more)" : ")");
    }
}
