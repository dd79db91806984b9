package io.github.kafkadedup.cli.view;

import io.github.kafkadedup.core.Backlog;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.RefusedSend;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.operator.Loss;
import io.github.kafkadedup.core.spi.content.Text;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.format.datetime.standard.DurationFormatterUtils;

/** What the operator's API returns, as the fields that tables, JSON and the console all show. */
public final class Views {
    private Views() {}

    public static Map<String, @Nullable Object> fields(@Nullable Object... namesAndValues) {
        Map<String, @Nullable Object> fields = new LinkedHashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            Object value = namesAndValues[i + 1];
            fields.put(
                    String.valueOf(namesAndValues[i]),
                    value instanceof Instant time ? time.truncatedTo(ChronoUnit.SECONDS) : value);
        }
        return fields;
    }

    /** A loss that is over is shown for a week. After that, the history has it. */
    public static Map<String, @Nullable Object> scope(
            ScopeInfo scope, Operator operator, @Nullable String tenant, Databases all) {
        Backlog backlog = operator.backlog(scope.name(), tenant);
        Loss loss = operator.loss(scope.name())
                .filter(last -> !last.over()
                        || Duration.between(last.noticed(), Instant.now()).toDays() < 7)
                .orElse(null);
        Map<String, @Nullable Object> view = fields("scope", scope.name(), "open", backlog.total());
        Stream.of(Reason.values())
                .forEach(reason -> view.put(reason == Reason.NO_KEY ? "noKey" : lower(reason), backlog.count(reason)));
        view.putAll(fields(
                "forAPerson",
                backlog.waiting().cases(),
                "recovering",
                backlog.recovering().cases(),
                "effects",
                scope.effects(),
                "lagSeconds",
                backlog.lag().oldest().toSeconds(),
                "oldest",
                backlog.total() == 0 ? null : brief(backlog.oldest()),
                "oldestSeconds",
                backlog.oldest().toSeconds(),
                "unpublished",
                backlog.unpublished(),
                "sends",
                backlog.sends().waiting(),
                "oldestSendSeconds",
                backlog.sends().oldest().toSeconds(),
                "refused",
                backlog.sends().refused(),
                "retention",
                scope.retention() == null ? "forever" : brief(scope.retention()),
                "reconciler",
                scope.hasReconciler(),
                "key",
                scope.keyDefinition(),
                "loss",
                loss == null
                        ? null
                        : fields(
                                "noticed",
                                loss.noticed(),
                                "over",
                                loss.over(),
                                "records",
                                loss.records(),
                                "gone",
                                loss.gone(),
                                "left",
                                loss.left(),
                                "stretches",
                                loss.stretches(),
                                "text",
                                Reports.of(loss))));
        view.putAll(fields(
                "hasTenants",
                scope.hasTenants(),
                "postponed",
                backlog.postponed().cases()));
        view.put(
                "withoutListener",
                !backlog.isEmpty() && lacksListener(scope, all) ? Reports.withoutListener(backlog) : null);
        view.put(
                "postponedFor",
                backlog.postponed().cases() == 0
                        ? List.of()
                        : operator.postponed(scope.name(), tenant).stream()
                                .map(each -> fields(
                                        "tenant",
                                        each.tenant(),
                                        "database",
                                        each.database(),
                                        "records",
                                        each.records(),
                                        "oldestSeconds",
                                        each.oldest().toSeconds(),
                                        "text",
                                        Reports.of(each)))
                                .toList());
        return view;
    }

    private static boolean lacksListener(ScopeInfo scope, Databases all) {
        try {
            return all.main().filter(main -> !main.hasListener(scope.name())).isPresent();
        } catch (InboxException mainIsAway) {
            // The others are still shown.
            return false;
        }
    }

    /** Without the stored result, which may be a customer's HTTP response. */
    public static Map<String, @Nullable Object> key(KeyStatus key) {
        return fields(
                "scope",
                key.scope(),
                "key",
                key.label(),
                "keyHash",
                key.key(),
                "state",
                key.state(),
                "attempt",
                key.attempt(),
                "changed",
                key.changed(),
                "position",
                key.position(),
                "error",
                key.error());
    }

    public static List<Map<String, @Nullable Object>> history(List<Case.Event> events) {
        return events.stream()
                .map(event ->
                        fields("at", event.at(), "who", event.actor(), "what", event.action(), "why", event.note()))
                .toList();
    }

    public static Map<String, @Nullable Object> send(RefusedSend send) {
        byte[] key = send.record().key();
        Map<String, @Nullable Object> view = fields(
                "id",
                send.id(),
                "scope",
                send.scope(),
                "tenant",
                send.tenant(),
                "topic",
                send.topic(),
                "key",
                key == null ? null : Text.line(Text.of(key), 200),
                "stored",
                send.stored(),
                "tries",
                send.tries(),
                "behind",
                send.behind(),
                "error",
                send.error());
        view.putAll(record(send.record()));
        return view;
    }

    static Map<String, @Nullable Object> record(Original original) {
        return fields(
                "recordKey", bytes(original.key()),
                "recordValue", bytes(original.value()),
                "recordHeaders",
                        original.headers().stream()
                                .map(header -> fields("name", header.name(), "value", bytes(header.value())))
                                .toList());
    }

    private static @Nullable Map<String, @Nullable Object> bytes(byte @Nullable [] bytes) {
        if (bytes == null) {
            return null;
        }
        String text = Text.decode(bytes);
        return text != null
                ? fields("text", text)
                : fields("base64", Base64.getEncoder().encodeToString(bytes));
    }

    public static List<Map<String, @Nullable Object>> tally(Map<Decision.Result, Long> tally) {
        return tally.entrySet().stream()
                .map(each -> fields(
                        "result",
                        each.getKey(),
                        "cases",
                        each.getValue(),
                        "meaning",
                        each.getKey().explanation()))
                .toList();
    }

    static String lower(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    static String brief(Duration time) {
        ChronoUnit unit =
                time.toDays() > 0 ? ChronoUnit.HOURS : time.toHours() > 0 ? ChronoUnit.MINUTES : ChronoUnit.SECONDS;
        return DurationFormatterUtils.print(
                time.truncatedTo(unit), org.springframework.format.annotation.DurationFormat.Style.COMPOSITE);
    }
}
