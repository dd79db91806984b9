package io.github.kafkadedup.web;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.ScopeSpec;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import jakarta.servlet.http.HttpServletRequest;
import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.Assert;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/** Takes one method's requests through the engine, and puts each outcome into HTTP's terms. */
final class IdempotentEndpoint {
    private static final Logger LOG = LoggerFactory.getLogger(IdempotentEndpoint.class);

    private final Engine engine;
    private final RequestKeys keys;

    private final @Nullable Method reconciler;
    private final DedupSettings.Web settings;
    private final Supplier<ResponseRenderer> renderer;
    // A copy that this instance is running is answered at once, instead of holding a connection to wait for the claim.
    private final Map<UUID, Fingerprint> running = new ConcurrentHashMap<>();

    IdempotentEndpoint(
            GuardedMethod method,
            Idempotent annotation,
            EngineRegistry engines,
            ConfigurableListableBeanFactory beans) {
        String name = GuardedMethod.scopeName(annotation.scope(), beans, Map.of());
        settings = engines.settings().getWeb();
        keys = new RequestKeys(name, annotation, method.method());
        reconciler = method.reconciler(annotation.reconciler());
        Assert.state(
                !offersStatus() || keys.callerNeedsOnlyHeaders(),
                "with dedup.web.accept-while-running the status resource must know the caller too."
                        + " Let its caller and tenant expressions use only #principal and #header");
        Action action = new Action(
                name, annotation.effects(), method.toString(), List.of(annotation.retryOn()), reconciler != null);
        engine = engines.attach(new ScopeSpec(
                method.adoptTransaction(action, beans),
                KeySource.BUSINESS_KEY,
                keys.definition(),
                keys.fixedParts(),
                keys.hasTenants(),
                () -> keys.hasBusinessKey() ? Optional.empty() : Optional.of(Duration.ofHours(24)),
                null));
        renderer = SingletonSupplier.of(() -> new ResponseRenderer(beans.getBean(RequestMappingHandlerAdapter.class)));
        if (!keys.hasBusinessKey() && annotation.caller().isEmpty()) {
            LOG.info(
                    "Scope {}: a key belongs to the authenticated principal. All requests without one share one"
                            + " anonymous space, in which anybody who knows a key gets its response",
                    name);
        }
    }

    String scope() {
        return engine.action().name();
    }

    /** A callback's sender would take a 202 for an acknowledgement, and never come back. */
    private boolean offersStatus() {
        return settings.isAcceptWhileRunning() && !keys.hasBusinessKey();
    }

    Answer handle(Exchange exchange, MethodInvocation call) throws Throwable {
        RequestView request = new RequestView(exchange, call);
        Operation operation = keys.operation(request);
        Handling handling = new Handling(exchange, call, operation, keys.callerDigest(request));
        Fingerprint first = running.get(handling.key);
        if (first != null && !first.matches(operation.fingerprint())) {
            return Problem.KEY_REUSED.answer();
        }
        Outcome<Object> outcome;
        try {
            outcome =
                    first != null ? new Outcome.Deferred<>(Outcome.Obstacle.BUSY) : engine.deliver(operation, handling);
        } finally {
            if (handling.started) {
                running.remove(handling.key);
            }
        }
        if (outcome instanceof Outcome.Ran) {
            return requireNonNull(handling.rendered);
        }
        exchange.undoResponse();
        if (outcome instanceof Outcome.Failed<Object> failed) {
            throw failed.cause();
        }
        return notRun(outcome, handling, request);
    }

    private Answer notRun(Outcome<Object> outcome, Handling handling, RequestView request) {
        if (outcome instanceof Outcome.Duplicate<Object> duplicate) {
            if (duplicate.result() instanceof StoredResponse stored) {
                return stored.caller().equals(handling.caller) ? stored.replay() : Problem.KEY_REUSED.answer();
            }
            return (duplicate.discarded() ? Problem.DISCARDED : Problem.ALREADY_DONE).answer();
        }
        if (outcome instanceof Outcome.Parked<Object> parked) {
            return (parked.reason() == Reason.CONFLICT ? Problem.KEY_REUSED : Problem.OUTCOME_UNKNOWN).answer();
        }
        Outcome.Obstacle obstacle = ((Outcome.Deferred<Object>) outcome).obstacle();
        if (obstacle == Outcome.Obstacle.IN_DOUBT) {
            return Problem.OUTCOME_UNKNOWN.answer();
        }
        // Work that has started and is deferred has rolled back, so nobody else is at it.
        if (handling.started || obstacle != Outcome.Obstacle.BUSY) {
            return Problem.UNAVAILABLE.answer();
        }
        return offersStatus()
                ? StatusResource.accepted(
                        request.servlet(), settings, scope(), handling.key, RequestKeys.idempotencyKey(request))
                : Problem.STILL_RUNNING.answer();
    }

    /** Returns the state of a key that the requester can prove to be theirs, by giving what it was made from. */
    Optional<String> status(HttpServletRequest request, String hash, String idempotencyKey) {
        RequestView view = new RequestView(request);
        UUID key = keys.callersKey(view, idempotencyKey).hash();
        if (!offersStatus() || !key.toString().equals(hash)) {
            return Optional.empty();
        }
        // Another instance's transaction shows no row, whether it is still running or has died.
        return Optional.of(
                running.containsKey(key)
                        ? "processing"
                        : engine.status(keys.tenant(view), key)
                                .map(row -> row.state().name().toLowerCase(Locale.ROOT))
                                .orElse("unconfirmed"));
    }

    /** One request as work. The response is rendered inside the transaction, so that it commits with the effect. */
    private final class Handling implements Work {
        private final Exchange exchange;
        private final MethodInvocation call;
        private final UUID key;
        private final Fingerprint fingerprint;
        private final String caller;
        private @Nullable Answer rendered;
        private boolean started;

        Handling(Exchange exchange, MethodInvocation call, Operation operation, String caller) {
            this.exchange = exchange;
            this.call = call;
            this.key = operation.key().hash();
            this.fingerprint = operation.fingerprint();
            this.caller = caller;
        }

        @Override
        public Object run(List<Integer> indexes) throws Throwable {
            running.put(key, fingerprint);
            started = true;
            exchange.undoResponse();
            return store(exchange.capturing(
                    () -> ((ProxyMethodInvocation) call).invocableClone().proceed()));
        }

        private StoredResponse store(@Nullable Object returned) {
            rendered = renderer.get().render(exchange, returned);
            return StoredResponse.of(
                    rendered, caller, settings.getMaxResponseSize().toBytes());
        }

        @Override
        public Type resultType() {
            return StoredResponse.class;
        }

        @Override
        public boolean hasReconciler() {
            return reconciler != null;
        }

        @Override
        public @Nullable Verdict reconcile(int index) throws Throwable {
            Verdict verdict = (Verdict)
                    exchange.capturing(() -> GuardedMethod.ask(requireNonNull(reconciler), call, call.getArguments()));
            return verdict != null && verdict.kind() == Verdict.Kind.HAPPENED
                    ? Verdict.happened(store(verdict.result()))
                    : verdict;
        }
    }
}
