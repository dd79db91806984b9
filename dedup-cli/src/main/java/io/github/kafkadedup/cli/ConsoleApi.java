package io.github.kafkadedup.cli;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** What the console's page can ask of the operator's API. No decision is made without a preview. */
final class ConsoleApi {
    private static final int PAGE = 50;

    private final Operator operator;
    private final String who;
    private final AtomicReference<@Nullable Pending> pending = new AtomicReference<>();

    /** The fields of all requests. Each reads those that it needs. */
    record Request(
            @Nullable String scope,
            @Nullable Reason reason,
            @Nullable String error,
            @Nullable String text,
            @Nullable Long after,
            @Nullable Long id,
            @Nullable Integer attempt,
            @Nullable Decision decision,
            @Nullable String preview,
            @Nullable String why) {
        CaseFilter filter() {
            return new CaseFilter(required(scope), reason, error, null, null, false);
        }
    }

    private record Pending(String id, Decision decision, Preview preview) {}

    ConsoleApi(Operator operator, String who) {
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
            case "/api/find" -> Views.found(find(required(request.scope()), required(request.text())));
            case "/api/case" ->
                Views.detail(operator.show(required(request.id()))
                        .orElseThrow(() -> new IllegalArgumentException("There is no such case")));
            case "/api/preview" -> preview(request);
            case "/api/confirm" -> confirm(request);
            default -> throw new IllegalArgumentException("There is no such call");
        };
    }

    private Operator.Found find(String scope, String text) {
        Operator.Found exact = operator.find(scope, List.of(text.split(" \\| ", -1)));
        return exact.keys().isEmpty() && exact.cases().isEmpty() ? operator.search(scope, text) : exact;
    }

    private Object preview(Request request) {
        Decision decision = required(request.decision());
        Selection selection = visitor -> operator.forEach(request.filter(), visitor);
        if (request.id() != null) {
            Case shown = operator.get(request.id())
                    .filter(parked -> Objects.equals(request.attempt(), parked.attempt()))
                    .orElseThrow(() ->
                            new IllegalArgumentException("Another attempt has run since. Look at the case again"));
            selection = visitor -> visitor.accept(shown);
        }
        Pending next = new Pending(
                UUID.randomUUID().toString(), decision, new Preview(selection, operator.decisions(decision, who, "")));
        pending.set(next);
        return Views.fields(
                "preview",
                next.id(),
                "applicable",
                next.preview().applicable(),
                "warning",
                next.preview().warning(decision),
                "results",
                Views.tally(next.preview().tally()));
    }

    private Object confirm(Request request) {
        Pending previewed = pending.get();
        Assert.isTrue(
                previewed != null && previewed.id().equals(request.preview()) && pending.compareAndSet(previewed, null),
                "That preview has been confirmed or replaced. Preview the decision again");
        BulkDecision bulk = operator.decisions(previewed.decision(), who, requireNonNullElse(request.why(), ""));
        previewed.preview().confirmed().forEach(bulk::submit);
        return Views.tally(bulk.tally());
    }

    private static <T> T required(@Nullable T field) {
        Assert.isTrue(field != null, "The request lacks a field");
        return field;
    }
}
