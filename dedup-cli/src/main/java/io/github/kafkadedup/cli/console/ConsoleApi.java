package io.github.kafkadedup.cli.console;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.cli.decision.Preview;
import io.github.kafkadedup.cli.decision.Selection;
import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** What the console's page can ask of the operator's API. No decision is made without a preview. */
public final class ConsoleApi {
    private static final int PAGE = 50;
    private static final int MOST_PREVIEWS = 20;

    private final Operator operator;
    private final String who;
    // In the order of their making. Each tab has its own.
    private final Map<String, Pending> pending = new LinkedHashMap<>();

    /** The fields of all requests. Each reads those that it needs. */
    record Request(
            @Nullable String scope,
            @Nullable Reason reason,
            @Nullable String error,
            @Nullable String text,
            @Nullable Long after,
            @Nullable Long id,
            @Nullable Integer attempt,
            @Nullable Boolean contested,
            @Nullable Integer decisions,
            @Nullable Decision decision,
            @Nullable String result,
            @Nullable String preview,
            @Nullable String why) {
        CaseFilter filter() {
            return new CaseFilter(required(scope), reason, null, null, null, false, error);
        }
    }

    private record Pending(Decision decision, @Nullable String result, Preview preview) {}

    public ConsoleApi(Operator operator, String who) {
        this.operator = operator;
        this.who = who;
    }

    Object call(String path, Request request) {
        return switch (path) {
            case "/api/scopes" ->
                operator.scopes().stream()
                        .map(scope -> Views.scope(scope, operator.backlog(scope.name())))
                        .toList();
            case "/api/groups" -> operator.groups(request.filter());
            case "/api/cases" ->
                Views.cases(operator.cases(request.filter(), requireNonNullElse(request.after(), 0L), PAGE));
            case "/api/find" -> find(required(request.scope()), required(request.text()));
            case "/api/case" ->
                Views.detail(operator.show(required(request.id()))
                        .orElseThrow(() -> new IllegalArgumentException("There is no such case")));
            case "/api/sends" ->
                operator.refusedSends(required(request.scope()), 0, PAGE).stream()
                        .map(Views::send)
                        .toList();
            case "/api/retry-send" -> operator.retrySend(required(request.id()));
            case "/api/discard-send" -> operator.discardSend(required(request.id()));
            case "/api/preview" -> preview(request);
            case "/api/confirm" -> confirm(request);
            default -> throw new IllegalArgumentException("There is no such call");
        };
    }

    private Object find(String scope, String text) {
        Operator.Found exact = operator.find(scope, List.of(text));
        Map<String, @Nullable Object> view = Views.found(exact.isEmpty() ? operator.search(scope, text) : exact);
        view.putAll(Views.fields(
                "partial",
                exact.isEmpty(),
                "meaning",
                exact.isEmpty() ? operator.scope(scope).meaningOfNoMatch() : null));
        return view;
    }

    private Object preview(Request request) {
        Decision decision = required(request.decision());
        Assert.isTrue(request.result() == null || request.id() != null, "A result belongs to one case");
        Selection selection = visitor -> operator.forEach(request.filter(), visitor);
        if (request.id() != null) {
            Case now =
                    operator.get(request.id()).orElseThrow(() -> new IllegalArgumentException("There is no such case"));
            Case shown = now.asSeen(
                    requireNonNullElse(request.reason(), now.reason()),
                    required(request.attempt()),
                    requireNonNullElse(request.contested(), now.contested()),
                    requireNonNullElse(request.decisions(), 0));
            selection = visitor -> visitor.accept(shown);
        }
        Preview preview = new Preview(operator, selection, decision, bulk(decision, request.result(), ""));
        String id = UUID.randomUUID().toString();
        synchronized (pending) {
            pending.put(id, new Pending(decision, request.result(), preview));
            if (pending.size() > MOST_PREVIEWS) {
                pending.remove(pending.keySet().iterator().next());
            }
        }
        return Views.fields(
                "preview", id,
                "applicable", preview.applicable(),
                "warning", preview.warning(),
                "earlier", preview.earlierDecisions(),
                "results", Views.tally(preview.tally()));
    }

    private Object confirm(Request request) {
        Pending previewed;
        synchronized (pending) {
            previewed = pending.remove(request.preview());
        }
        Assert.isTrue(previewed != null, "That preview has been confirmed or is too old. Preview the decision again");
        BulkDecision bulk = bulk(previewed.decision(), previewed.result(), requireNonNullElse(request.why(), ""));
        Map<Decision.Result, Long> tally = bulk.submitEach(previewed.preview().confirmed()::forEach);
        return Views.fields("results", Views.tally(tally), "earlier", bulk.earlierDecisions());
    }

    private BulkDecision bulk(Decision decision, @Nullable String result, String why) {
        BulkDecision bulk = operator.decisions(decision, who, why);
        return result == null ? bulk : bulk.stepResult(result);
    }

    private static <T> T required(@Nullable T field) {
        Assert.isTrue(field != null, "The request lacks a field");
        return field;
    }
}
