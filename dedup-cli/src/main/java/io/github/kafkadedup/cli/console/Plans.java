package io.github.kafkadedup.cli.console;

import static io.github.kafkadedup.cli.console.Request.required;

import io.github.kafkadedup.cli.decision.Preview;
import io.github.kafkadedup.cli.decision.Selection;
import io.github.kafkadedup.cli.view.Reports;
import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.operator.Erasure;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.operator.Reset;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** Makes the dry run of each kind of change. */
record Plans(Operator operator) {
    private static final Intent DRY_RUN = Intent.of("preview", "").asDryRun();

    Plan decision(Request request, Job job) {
        Decision decision = required(request.decision());
        Preview preview = new Preview(
                operator,
                untilStopped(selection(request), job),
                decision,
                bulk(request, DRY_RUN, job),
                request.value() != null);
        List<String> notes = new ArrayList<>(
                List.of("This applies to " + cases(preview.applicable()) + ". Nothing has changed yet."));
        notes.addAll(leftAlone(preview.tally()));
        List<String> warnings = Stream.concat(
                        preview.earlierDecisions().stream(),
                        Stream.ofNullable(preview.applicable() > 0 ? preview.warning() : null))
                .toList();
        return new Plan(
                preview.applicable(),
                notes,
                warnings,
                (confirmation, deciding) -> decide(request, preview, confirmation, deciding));
    }

    private List<String> decide(Request request, Preview preview, Request confirmation, Job job) {
        BulkDecision bulk = bulk(request, confirmation.intent(), job);
        if (confirmation.rate() != null) {
            bulk.perSecond(confirmation.rate());
        }
        Map<Decision.Result, Long> tally = bulk.submitEach(untilStopped(preview.confirmed(), job)::forEach);
        List<String> lines = new ArrayList<>();
        lines.add(
                (job.stopped ? "Stopped, with " : "") + tally.getOrDefault(Decision.Result.APPLIED, 0L) + " applied.");
        lines.addAll(leftAlone(tally));
        lines.addAll(bulk.earlierDecisions());
        return lines;
    }

    private static Selection untilStopped(Selection selection, Job job) {
        return visitor -> selection.forEach(parked -> {
            if (!job.stopped) {
                visitor.accept(parked);
            }
        });
    }

    private Selection selection(Request request) {
        if (request.id() == null) {
            Assert.isTrue(
                    request.result() == null && request.value() == null, "A result or a value belongs to one case");
            return visitor -> operator.forEach(request.filter(), visitor);
        }
        Case shown = operator.get(request.id())
                .orElseThrow(() -> new IllegalArgumentException("There is no case " + request.id()))
                .asSeen(
                        required(request.reason()),
                        required(request.attempt()),
                        required(request.contested()),
                        required(request.decisions()));
        return visitor -> visitor.accept(shown);
    }

    private BulkDecision bulk(Request request, Intent intent, Job job) {
        BulkDecision bulk = operator.decisions(required(request.decision()), intent.who(), intent.why())
                .onProgress(tally -> job.done =
                        tally.values().stream().mapToLong(Long::longValue).sum());
        if (request.result() != null) {
            bulk.stepResult(request.result());
        }
        return request.value() == null ? bulk : bulk.correctedValue(request.value());
    }

    private static List<String> leftAlone(Map<Decision.Result, Long> tally) {
        return tally.entrySet().stream()
                .filter(each -> each.getKey() != Decision.Result.APPLIED)
                .map(each -> cases(each.getValue()) + " left alone, because "
                        + each.getKey().explanation() + ".")
                .toList();
    }

    private static String cases(long count) {
        return String.format(Locale.ROOT, "%,d %s", count, count == 1 ? "case" : "cases");
    }

    Plan erasure(Request request, Job job) {
        String scope = required(request.scope());
        Function<Intent, Erasure> erase = intent -> request.tenant() != null
                ? operator.eraseTenant(scope, request.tenant(), intent)
                : request.kafkaKey() != null
                        ? operator.eraseKafkaKey(scope, request.kafkaKey(), intent)
                        : operator.erase(scope, List.of(List.of(required(request.text()))), intent);
        Erasure planned = erase.apply(counting(DRY_RUN, job));
        return new Plan(
                Math.max(planned.keys(), planned.cases()) + planned.postponed(),
                Reports.of(planned, false),
                List.of(Reports.warning(planned)),
                (confirmation, erasing) ->
                        Reports.of(erase.apply(counting(confirmation.intent().confirming(planned), erasing)), true));
    }

    Plan reset(Request request) {
        ScopeInfo scope = operator.scope(required(request.scope()));
        Assert.state(
                !scope.hasTenants(),
                "A scope with tenants may be in several databases. Type dedup reset, with a --url for each.");
        Reset planned = operator.reset(scope.name(), DRY_RUN);
        // An empty scope too, since a reset that was cut short has to be ended.
        return new Plan(
                Math.max(1, planned.keys()),
                List.of(Reports.of(scope.name(), planned, false)),
                List.of(Reports.warning(scope, planned)),
                (confirmation, job) -> List.of(Reports.of(
                        scope.name(), operator.reset(scope.name(), counting(confirmation.intent(), job)), true)));
    }

    private static Intent counting(Intent intent, Job job) {
        return intent.withProgress(keys -> job.done = keys);
    }
}
