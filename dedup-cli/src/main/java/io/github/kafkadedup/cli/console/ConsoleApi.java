package io.github.kafkadedup.cli.console;

import static io.github.kafkadedup.cli.console.Request.required;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.cli.view.CaseViews;
import io.github.kafkadedup.cli.view.Databases;
import io.github.kafkadedup.cli.view.Views;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Operator;
import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** What the console's page can ask of the operator's API. No change is made without a preview. */
public final class ConsoleApi {
    private static final int PAGE = 50;
    private static final int MOST_ENDED_JOBS = 100;

    private final Databases databases;
    private final String suggestedName;
    // In the order of their making. Each tab has its own.
    private final Map<String, Job> jobs = new LinkedHashMap<>();

    public ConsoleApi(Databases databases, String suggestedName) {
        this.databases = databases;
        this.suggestedName = suggestedName;
    }

    Object call(String path, Request request) {
        return switch (path) {
            case "/api/scopes" -> scopes(request);
            case "/api/confirm" -> confirm(request);
            case "/api/job" -> progress(job(request));
            case "/api/stop" -> job(request).stop();
            default -> call(path, request, databases.get(request.database()));
        };
    }

    /** With several databases, those that do not answer are named. The tenant counts only in the scope that is shown. */
    private Object scopes(Request request) {
        Databases.Answers answers = databases.open();
        Map<String, String> missing = new ConcurrentSkipListMap<>(answers.missing());
        List<Map<String, @Nullable Object>> scopes = answers.databases().parallelStream()
                .flatMap(database -> {
                    try {
                        return scopesOf(database, request).stream();
                    } catch (InboxException e) {
                        if (!databases.areSeveral()) {
                            throw e;
                        }
                        missing.put(database.name(), String.valueOf(e.getMessage()));
                        return Stream.empty();
                    }
                })
                .toList();
        return Views.fields("who", suggestedName, "scopes", scopes, "missing", missing);
    }

    private List<Map<String, @Nullable Object>> scopesOf(Databases.Named database, Request request) {
        return database.operator().scopes().stream()
                .map(scope -> {
                    Map<String, @Nullable Object> view = Views.scope(
                            scope,
                            database.operator(),
                            scope.name().equals(request.scope()) ? request.tenant() : null,
                            databases);
                    view.put("database", databases.areSeveral() ? database.name() : null);
                    return view;
                })
                .toList();
    }

    private Object call(String path, Request request, Operator operator) {
        CaseViews views = new CaseViews(operator);
        Plans plans = new Plans(operator);
        long after = requireNonNullElse(request.after(), 0L);
        return switch (path) {
            case "/api/groups" -> views.groups(request.filter());
            case "/api/cases" -> views.cases(operator.cases(request.filter(), after, PAGE));
            case "/api/closed" ->
                views.cases(operator.closedCases(required(request.scope()), request.tenant(), after, PAGE));
            case "/api/activity" -> operator.activity(required(request.scope()), Duration.ofHours(1), 24);
            case "/api/history" -> Views.history(operator.history(required(request.scope())));
            case "/api/find" ->
                find(
                        operator,
                        required(request.scope()),
                        required(request.text()).strip(),
                        request.before());
            case "/api/case" ->
                views.detail(operator.show(required(request.id()))
                        .orElseThrow(() -> new IllegalArgumentException(
                                "There is no case " + request.id() + ". A closed one may have been purged.")));
            case "/api/sends" ->
                operator.refusedSends(required(request.scope()), request.tenant(), 0, PAGE).stream()
                        .map(Views::send)
                        .toList();
            case "/api/retry-send" -> operator.retrySend(required(request.id()));
            case "/api/discard-send" -> operator.discardSend(required(request.id()));
            case "/api/preview-decision" -> start(job -> plans.decision(request, job));
            case "/api/preview-erasure" -> start(job -> plans.erasure(request, job));
            case "/api/preview-reset" -> start(job -> plans.reset(request));
            default -> throw new IllegalArgumentException("There is no such call");
        };
    }

    private static Object find(Operator operator, String scope, String text, @Nullable Instant before) {
        CaseViews views = new CaseViews(operator);
        Operator.Found exact = operator.find(scope, List.of(text));
        Operator.Recent partial = exact.isEmpty() ? operator.searchRecent(scope, text, before) : null;
        Map<String, @Nullable Object> view = views.found(partial == null ? exact : partial.found());
        view.put("partial", partial != null);
        view.put("backTo", partial == null ? null : partial.backTo());
        view.put("meaning", partial == null ? null : operator.scope(scope).meaningOfNoMatch());
        view.put(
                "numbered",
                views.cases(
                        text.matches("\\d{1,18}")
                                ? operator.get(Long.parseLong(text)).stream().toList()
                                : List.of()));
        return view;
    }

    private String start(Function<Job, Object> work) {
        String id = UUID.randomUUID().toString();
        synchronized (jobs) {
            if (jobs.size() >= MOST_ENDED_JOBS) {
                jobs.values().stream()
                        .filter(job -> !job.isRunning())
                        .findFirst()
                        .ifPresent(jobs.values()::remove);
            }
            jobs.put(id, Job.start(work));
        }
        return id;
    }

    private Job job(Request request) {
        synchronized (jobs) {
            Job job = jobs.get(request.job());
            Assert.isTrue(job != null, "That preview has been confirmed, or is too old. Close this, and begin again.");
            return job;
        }
    }

    private static Object progress(Job job) {
        Object result = job.result();
        return Views.fields("done", job.done, "result", result);
    }

    private String confirm(Request request) {
        // A mistake in these must not cost the preview.
        var unused = request.intent();
        Assert.isTrue(request.rate() == null || request.rate() > 0, "The rate must be above 0");
        Job preview = job(request);
        if (!(preview.result() instanceof Plan plan) || preview.stopped) {
            throw new IllegalArgumentException("That preview has not ended");
        }
        synchronized (jobs) {
            Assert.isTrue(jobs.remove(request.job()) != null, "That preview has been confirmed");
        }
        return start(job -> plan.execution().run(request, job));
    }
}
